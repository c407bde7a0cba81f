package series

import "github.com/rdmarec/rdmarec/schema"

const (
	// No link carries 2 Tb/s, and nothing else is counted 10^10 times a second.
	mostBytesPerNs  = 250
	mostEventsPerNs = 10
	// Counters move in lumps, so a rise is judged over at least this time.
	lumpNs = 10e6
	// A rise that is not undone within this time was real.
	undoNs = 3e9
)

// A Reading is a counter's value at a time.
type Reading struct {
	Ns    int64
	Value uint64
}

// A Counter gives the increases of one series, and leaves out false readings: a
// fall that is undone by a jump that no link can carry, or such a jump that is
// undone by a fall. So 10^12, 0, 10^12+250 is an increase of 250. A small counter
// can make any jump, so its fall must be brief, and be undone in one step: 500, 0, 500.
//
// It holds such a jump back until the counter rises again or 3 s have passed.
// The zero value is ready for a series' first two readings.
type Counter struct {
	// suspectNs is the time of the first reading that may be false, or 0 if there is none.
	suspectNs int64
	// trusted is the reading before it. Since then, the counter has lost fallen and jumped by held.
	trusted      Reading
	fallen, held uint64
}

// Next returns the increase to count at the reading to, which follows from. It
// reports whether to shows the readings before it to be false. A call with an
// unchanged value may be left out unless the counter is [Counter.Holding].
func (c *Counter) Next(s *schema.Series, from, to Reading) (increase uint64, undone bool) {
	elapsedNs := to.Ns - from.Ns
	increase, change := s.Increase(from.Value, to.Value, elapsedNs)
	fell, jumped := change == schema.Reset, increase > mostRise(s, max(elapsedNs, lumpNs))
	var released uint64
	if c.suspectNs != 0 {
		if rest, ok := c.undo(s, from, to); ok {
			*c = Counter{}
			return rest, true
		}
		movedOn := increase > 0 && (from.Value >= c.trusted.Value || to.Value >= c.trusted.Value && !jumped)
		// A fall is remembered for longer, as that holds nothing back.
		expired := to.Ns-c.suspectNs > undoNs && (c.held > 0 || fell || jumped)
		if movedOn || expired || change == schema.Wrapped {
			released = c.Release()
		}
	}
	if c.suspectNs == 0 && (fell || jumped) {
		c.suspectNs, c.trusted = to.Ns, from
	}
	switch {
	case fell:
		c.fallen += from.Value - to.Value
	case jumped:
		c.held, increase = c.held+increase, 0
	}
	return released + increase, false
}

// undo reports whether to is back in line with the trusted reading, and returns what is left to count.
func (c *Counter) undo(s *schema.Series, from, to Reading) (rest uint64, ok bool) {
	fellBack := to.Value < from.Value && c.held > 0
	jumpedBack := from.Value < c.trusted.Value && to.Value > from.Value && to.Value-from.Value > mostRise(s, to.Ns-from.Ns)
	jumpedBack = jumpedBack || c.cameBack(s, from, to)
	if !fellBack && !jumpedBack || to.Value < c.trusted.Value {
		return 0, false
	}
	rise, counted := to.Value-c.trusted.Value, from.Value+c.fallen-c.held-c.trusted.Value
	return rise - counted, rise >= counted && rise <= mostRise(s, max(to.Ns-c.trusted.Ns, lumpNs))
}

// cameBack reports whether a counter fell for a moment, stood still, and is at once where it was. One that was
// cleared would count up from there. Errors come rarely, so that a few more of those do not speak against it.
func (c *Counter) cameBack(s *schema.Series, from, to Reading) bool {
	brief := from.Ns-c.suspectNs <= undoNs
	stoodStill := c.fallen > 0 && c.held == 0 && from.Value+c.fallen == c.trusted.Value
	var slack uint64
	if s.IsTrouble() || s.Group == schema.Corrections {
		slack = c.fallen / 2
	}
	return brief && stoodStill && to.Value-c.trusted.Value <= slack
}

// Holding reports whether a jump is being held back.
func (c *Counter) Holding() bool { return c.held > 0 }

// Release returns what is held back, and forgets all suspicion. Call it where the series ends or restarts.
func (c *Counter) Release() uint64 {
	held := c.held
	*c = Counter{}
	return held
}

// suspects reports whether the reading at ns may yet prove false, as of the reading at nowNs.
func (c *Counter) suspects(ns, nowNs int64) bool {
	return c.suspectNs != 0 && ns >= c.suspectNs && nowNs-c.suspectNs <= undoNs
}

// mostPlainRise returns the largest rise that Next need not see.
func (c *Counter) mostPlainRise(s *schema.Series) uint64 {
	if c.fallen > 0 {
		return min(mostRise(s, lumpNs), c.fallen-1)
	}
	return mostRise(s, lumpNs)
}

// mostRise returns the most that a counter can really rise by in a time.
func mostRise(s *schema.Series, ns int64) uint64 {
	perNs := uint64(mostBytesPerNs)
	switch s.Unit {
	case schema.Packets, schema.Microseconds, schema.Nanoseconds:
		perNs = mostEventsPerNs
	}
	// A value may be up to a refresh old, and a refresh may come late.
	const longestNs = 1 << 52
	return perNs * uint64(min(max(ns, 0), longestNs)/2+min(max(s.RefreshNs, 0), longestNs)) * 2
}
