package query

import (
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

// A Selection says which series are wanted, and for what time. The zero value selects all.
type Selection struct {
	// Each list holds globs, of which those that start with ! exclude. A device
	// matches its ports too. A label is KEY=VALUE, and every key must match.
	// A glob that matches nothing is an error.
	Hosts, Devices, Counters, Labels []string
	// Signals also selects the series of the source host. Otherwise they are selected only by a glob that
	// spells their start, such as gpu* or job.cpu_wait, or if the globs match nothing else.
	Signals bool
	// From and To bound the time, unless they are zero.
	From, To time.Time
	// Phase keeps only the time of the phases with this name.
	Phase string
}

// A Shape says how series are smoothed, added up and kept apart. The zero value
// gives each host, device and counter at the pace at which it was read.
type Shape struct {
	// Step takes rates over windows of this length, on a grid that all hosts share.
	Step time.Duration
	// SumDevices and SumHosts add up equal counters, window by window. Unless Step
	// is set, a window is the longest sampling interval or refresh time among them.
	SumDevices, SumHosts bool
	// ByPhase gives each phase a row of its own, and ends windows at marks.
	ByPhase bool
	// ByRecording and ByLabels keep recordings apart: all, or those that differ in one of these labels.
	ByRecording bool
	ByLabels    []string
	// Top keeps only some rows of a summary, which then holds just those, however many there are in all.
	Top Top
}

func (s Shape) sums() bool { return s.SumDevices || s.SumHosts }

// Summed stands for the host or device of a sum.
const Summed = "*"

// A Series is a counter of a device of a host, through all its recordings, or a sum of such.
type Series struct {
	Host, Device, Counter string
	// Recording and Labels are set as the shape asks.
	Recording string
	Labels    map[string]string

	Kind  schema.Kind
	Unit  schema.Unit
	Group schema.Group
	// LinkBitsPerSecond is the speed of the port, or of all ports of a sum. It is 0 if unknown.
	// If it changes, this is its mean over the selected time in which the port was up.
	LinkBitsPerSecond int64
	// Resolution is the longest sampling interval or refresh time.
	Resolution time.Duration
	// Step is the length of the windows over which rates are taken, or 0.
	Step time.Duration
	// Part is set if a portable counter, such as tx_bytes, is made from it and so counts the same.
	Part bool
	// PerQP is set if the device is a per-QP counter set, whose port counts the same.
	PerQP bool
	// Named is set if a counter glob selects it, and not just the lack of one.
	Named     bool
	Simulated bool
}

// IsThroughput reports whether the series counts bytes of traffic, and is not a part of another that does.
func (s *Series) IsThroughput() bool { return s.facts().IsThroughput() && !s.Part }

// IsTrouble reports whether the series counts congestion or errors.
func (s *Series) IsTrouble() bool { return s.facts().IsTrouble() }

// IsPause reports whether the series counts the time in which a port was held up.
func (s *Series) IsPause() bool {
	return s.IsTrouble() && s.Group == schema.Congestion && s.Unit != schema.Bytes && s.Full() > 0
}

// Direction returns "tx" or "rx" for the bytes that a port or interface sent or received, and "" for any other series.
func (s *Series) Direction() string { return s.facts().Direction() }

func (s *Series) facts() *schema.Series {
	return &schema.Series{Counter: s.Counter, Kind: s.Kind, Unit: s.Unit, Group: s.Group}
}

// Full returns the rate that stands for 100%: the link's speed for bytes, and all
// of the time for a counter of time. It is 0 if there is none.
func (s *Series) Full() float64 {
	switch {
	case s.Kind == schema.Gauge:
	case s.Unit == schema.Bytes:
		return float64(s.LinkBitsPerSecond) / 8
	case s.Unit == schema.Nanoseconds:
		return 1e9
	case s.Unit == schema.Microseconds:
		return 1e6
	}
	return 0
}

// A Note is something that a reader of a row must know. Later releases may add notes.
type Note string

// The notes, which docs/numbers.md explains.
const (
	NoteWrapped        Note = "wrapped"
	NoteReset          Note = "reset"
	NoteFalseReading   Note = "false-reading"
	NoteUnknownRate    Note = "unknown-rate"
	NoteSaturated      Note = "saturated"
	NoteGaps           Note = "gaps"
	NotePartial        Note = "partial"
	NoteOverlap        Note = "overlap"
	NoteSlowRefresh    Note = "slow-refresh"
	NoteAboveLinkSpeed Note = "above-link-speed"
	NoteAssumedKind    Note = "assumed-kind"
	NoteSimulated      Note = "simulated"
)
