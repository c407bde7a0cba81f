package loop

// A flow holds the bytes in each bin of a window.
type flow []float32

func (f flow) add(other flow) {
	other = other[:len(f)]
	for i := range f {
		f[i] += other[i]
	}
}

func (f flow) sum() float64 {
	var sum float64
	for ; len(f) >= 4; f = f[4:] {
		sum += float64((f[0] + f[1]) + (f[2] + f[3]))
	}
	for _, bytes := range f {
		sum += float64(bytes)
	}
	return sum
}

// levels returns the bytes in a bin when only steady background traffic flows,
// and how many more there are in the bin of a typical byte above that.
func (f flow) levels() (background, busy float32) {
	const samples = 397 // a prime, so that they do not fall in step with a loop
	some := make([]float32, min(samples, len(f)))
	for i := range some {
		some[i] = f[i*len(f)/len(some)]
	}
	background = quantile(some, 0.015)
	var sum, squares float64
	for _, bytes := range f {
		if above := float64(bytes - background); above > 0 {
			sum, squares = sum+above, squares+above*above
		}
	}
	return background, float32(squares / max(sum, 1))
}

// quietShare is the share of its busy level under which a flow counts as quiet.
const quietShare = 0.05

// quietLevel returns the most bytes in a quiet bin.
func (f flow) quietLevel() float32 {
	background, busy := f.levels()
	return background + quietShare*busy
}

// shifted returns the flow as a clock that is so many bins behind would have seen it.
func (f flow) shifted(bins int) flow {
	if bins == 0 {
		return f
	}
	moved := make(flow, len(f))
	copy(moved[min(max(-bins, 0), len(f)):], f[min(max(bins, 0), len(f)):])
	return moved
}

// A span is the bins from start up to, but without, end.
type span struct{ start, end int }

func (s span) bins() int { return s.end - s.start }

func (s span) overlap(other span) int { return min(s.end, other.end) - max(s.start, other.start) }

// quiets returns the stretches in which the flow is at most level.
func (f flow) quiets(within span, level float32) []span {
	var quiets []span
	for i := within.start; i < within.end; i++ {
		start := i
		for i < within.end && f[i] <= level {
			i++
		}
		if i > start {
			quiets = append(quiets, span{start, i})
		}
	}
	return quiets
}

func longest(spans []span) (best span) {
	for _, s := range spans {
		if s.bins() > best.bins() {
			best = s
		}
	}
	return best
}
