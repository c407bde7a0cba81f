package diagnose

import (
	"cmp"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// fewestForUsual is the least number of ports among which two thirds can agree and one differ.
const fewestForUsual = 3

// An outlier is one port, or many that are alike, with the counters in which they stand out, the sharpest first.
type outlier struct {
	ports    []*PortSummary
	counters []CounterEvidence
}

// A reading is a counter of one port.
type reading struct {
	*query.Row
	port *PortSummary
}

// A split is one counter on the ports that stand out in it, and on the rest. Each list has the highest mean rate first.
type split struct{ high, rest []reading }

// findOutliers finds the ports that stand out in congestion or in errors, the sharpest contrast first.
// After those come the ports that are much paused without standing out.
func (d *Diagnosis) findOutliers(kind Kind, groups ...schema.Group) {
	var (
		splits  []split
		paused  []split
		check   Check
		reached = reaches{}
	)
	for _, kin := range peerGroups(d.Ports) {
		for _, same := range lists.GroupBy(readings(kin, groups, reached), func(r reading) string { return r.Counter }) {
			for _, r := range same {
				if reached.raise(r.port, portAlone); len(same) > 1 {
					reached.raise(r.port, portCompared)
				}
			}
			s := splitUp(same)
			if len(s.high) > 0 {
				splits = append(splits, s)
			}
			if held := lists.Filter(s.rest, isMuchPaused); len(held) > 0 {
				paused = append(paused, split{high: held})
			}
			switch faulty := lists.Filter(s.rest, countedErrors); {
			case len(faulty) > 0 && len(same) < fewestForUsual:
				splits = append(splits, split{high: faulty})
			case len(faulty) > 0:
				check.Widespread = addOnce(check.Widespread, same[0].Counter)
			}
			if len(s.high) == 0 && standsOut(same[0], 2*same[len(same)*9/10].Mean) && len(same) > 1 {
				check.Uneven = addOnce(check.Uneven, same[0].Counter)
			}
		}
	}
	slices.SortStableFunc(splits, func(a, b split) int { return cmp.Compare(b.sharpness(), a.sharpness()) })
	outliers := append(gatherOutliers(splits), sharedPauses(paused)...)
	for _, o := range outliers {
		f := d.about(kind, o.ports)
		f.Counters = o.counters
		d.Findings = append(d.Findings, f)
	}
	d.addCheck(kind, check, reached, len(outliers))
}

// readings returns the counters that say something about their ports. Those that
// stood still on a port with under 1% of the busiest port's traffic do not.
func readings(kin []*PortSummary, groups []schema.Group, reached reaches) (all []reading) {
	busiest := slices.Max(lists.Map(kin, (*PortSummary).traffic))
	for _, p := range kin {
		traffic := p.traffic()
		for _, r := range p.Rows {
			switch {
			case r.Kind == schema.Gauge || !slices.Contains(groups, r.Group) || !(r.Seconds > 0 && r.Mean >= 0):
			case r.Mean == 0 && traffic < busiest/100:
				reached.raise(p, portIdle)
			default:
				all = append(all, reading{r, p})
			}
		}
	}
	return all
}

// splitUp sets apart the ports far above the 67th percentile. More of them, up to
// two thirds, are set apart only if a wide gap lies between them and all the rest.
func splitUp(same []reading) split {
	slices.SortStableFunc(same, func(a, b reading) int { return cmp.Compare(b.Mean, a.Mean) })
	var s split
	for n := 2 * len(same) / 3; n > len(same)/3; n-- {
		if s = (split{same[:n], same[n:]}); s.hasWideGap() && !s.followsTraffic() {
			return s
		}
	}
	s = split{}
	for _, r := range same {
		if standsOut(r, same[len(same)/3].Mean) {
			s.high = append(s.high, r)
		} else {
			s.rest = append(s.rest, r)
		}
	}
	return s
}

func (s split) hasWideGap() bool {
	// From the lowest up, as that is the likeliest to fail.
	for _, r := range slices.Backward(s.high) {
		if !standsOut(r, 2*s.rest[0].Mean) {
			return false
		}
	}
	return true
}

// followsTraffic reports whether the high ports carry ten times the traffic of the
// rest in some direction. That only a receiver counts ECN marks says nothing against it.
func (s split) followsTraffic() bool {
	most := func(all []reading) map[string]float64 {
		rates := map[string]float64{}
		for _, r := range all {
			for _, row := range r.port.Rows {
				if row.IsThroughput() && row.Mean > rates[row.Counter] {
					rates[row.Counter] = row.Mean
				}
			}
		}
		return rates
	}
	rest := most(s.rest)
	for counter, rate := range most(s.high) {
		if rate > 10*rest[counter] {
			return true
		}
	}
	return false
}

// standsOut asks for a rate far above the usual, and for an increase too large to be chance.
func standsOut(r reading, usual float64) bool {
	factor, least := 5.0, 100.0
	switch {
	case r.Unit != schema.Bytes && r.Full() > 0:
		least = r.Full() / 1000 // a millisecond
	case r.Group == schema.Corrections: // sound links make them at very different rates
		factor, least = 1000, 1000
	case r.Group == schema.Errors && usual == 0:
		least = 1
	case r.Group == schema.Errors:
		least = 20
	}
	increase, _ := r.Delta.Float64()
	return r.Mean > factor*usual && increase >= least
}

// isMuchPaused reports whether a counter of pause time held its port up for long enough to slow a job.
func isMuchPaused(r reading) bool {
	const leastShare = 0.05
	return r.IsPause() && r.Mean >= leastShare*r.Full()
}

// sharedPauses makes one outlier, with no peers, of the ports that some counters show paused.
func sharedPauses(paused []split) []outlier {
	if len(paused) == 0 {
		return nil
	}
	share := func(s split) float64 { return s.high[0].Mean / s.high[0].Full() }
	slices.SortStableFunc(paused, func(a, b split) int { return cmp.Compare(share(b), share(a)) })
	var all []reading
	var counters []CounterEvidence
	for _, s := range paused {
		all = append(all, s.high...)
		counters = append(counters, CounterEvidence{Rows: lists.Map(s.high, func(r reading) query.Row { return *r.Row })})
	}
	return []outlier{{lists.Distinct(all, func(r reading) *PortSummary { return r.port }), counters}}
}

func countedErrors(r reading) bool {
	return r.Group == schema.Errors && r.Delta.Sign() > 0
}

// sharpness is how many times the median of the rest the highest rate is, or 0 if there is no rest.
func (s split) sharpness() float64 {
	if len(s.rest) == 0 {
		return 0
	}
	return s.high[0].Mean / s.rest[len(s.rest)/2].Mean
}

// gatherOutliers puts together the counters in which the same ports stand out.
func gatherOutliers(splits []split) (outliers []outlier) {
	for _, s := range splits {
		for _, high := range apart(s.high) {
			c := CounterEvidence{Rows: lists.Map(high, func(r reading) query.Row { return *r.Row }), Peers: len(s.rest)}
			if c.Peers > 0 {
				c.PeerMedian, c.PeerMax = s.rest[c.Peers/2].Mean, s.rest[0].Mean
			}
			ports := lists.Map(high, func(r reading) *PortSummary { return r.port })
			i := slices.IndexFunc(outliers, func(o outlier) bool { return sameSet(o.ports, ports) })
			if i < 0 {
				i, outliers = len(outliers), append(outliers, outlier{ports: ports})
			}
			outliers[i].counters = append(outliers[i].counters, c)
		}
	}
	return outliers
}

func sameSet(a, b []*PortSummary) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(p *PortSummary) bool { return !slices.Contains(b, p) })
}
