package series

// Thin makes into the samples that a recorder would have read once in everyNs: the first after each
// multiple of that, from the one after afterNs on. Of a stretch of equal values it keeps just the ends.
func (run *Run) Thin(into *Run, everyNs, afterNs int64) {
	into.Break, into.TimeNs, into.ReadNs, into.Value = run.Break, into.TimeNs[:0], into.ReadNs[:0], into.Value[:0]
	// No read counts as missed, since those that are left out were not.
	into.Pace = Pace{IntervalNs: max(run.Pace.IntervalNs, everyNs), Guessed: true}
	dueNs := afterNs - afterNs%everyNs + everyNs
	if run.Break {
		dueNs = 0
	}
	for i := 0; i < len(run.TimeNs); i++ {
		ns := run.TimeNs[i]
		if ns < dueNs {
			continue
		}
		if dueNs += everyNs; dueNs <= ns {
			dueNs = ns - ns%everyNs + everyNs
		}
		value, n := int64(run.ValueAt(i)), len(into.Value)
		if n >= 2 && into.Value[n-1] == value && into.Value[n-2] == value {
			n--
		}
		// The usual read time may change from run to run, so just what lies above it is kept.
		into.ReadNs = append(into.ReadNs[:n], max(run.ReadNs[i]-run.Pace.UsualReadNs, 0))
		into.TimeNs, into.Value = append(into.TimeNs[:n], ns), append(into.Value[:n], value)
		if len(run.Value) == 1 { // it stands still, so only its last sample is left to take
			i = max(i, len(run.TimeNs)-2)
			dueNs = min(dueNs, ns+1)
		}
	}
}
