package axis

// A Grid cuts an axis at the multiples of a step since the epoch, which all hosts share.
type Grid struct {
	Axis   Axis
	StepNs int64
}

// A Window is the part of one step that lies in one span.
type Window struct {
	StartNs, EndNs int64
	// Number rises from window to window, by 1 within a span.
	Number int64
	span   int
}

// Floor returns the start of the step that ns lies in.
func (g Grid) Floor(ns int64) int64 { return ns - ns%g.StepNs }

// At returns the first window that ends after ns. Past the axis, that starts at MaxNs.
func (g Grid) At(ns int64) Window {
	i := g.Axis.Search(ns)
	if i == len(g.Axis) {
		return Window{StartNs: MaxNs, EndNs: MaxNs + 1, Number: MaxNs, span: i}
	}
	span := g.Axis[i]
	floor := g.Floor(max(ns, span.StartNs))
	return Window{max(floor, span.StartNs), min(floor+g.StepNs, span.EndNs), floor/g.StepNs + int64(i), i}
}

// Next returns the window after w.
func (g Grid) Next(w Window) Window {
	if w.span < len(g.Axis) && w.EndNs+g.StepNs <= g.Axis[w.span].EndNs {
		return Window{w.EndNs, w.EndNs + g.StepNs, w.Number + 1, w.span}
	}
	return g.At(w.EndNs)
}

// FirstIn is like At, but passes over the windows that lie outside of running.
func (g Grid) FirstIn(running Axis, ns int64) Window {
	for {
		i := running.Search(ns)
		if i == len(running) {
			return g.At(MaxNs)
		}
		w := g.At(max(ns, running[i].StartNs))
		if running.Overlaps(w.StartNs, w.EndNs) {
			return w
		}
		ns = w.EndNs
	}
}
