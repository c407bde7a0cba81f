package schema

// A Series holds the facts of one counter of one device. They stay the same
// through a recording.
type Series struct {
	Device  string `json:"device"`
	Counter string `json:"counter"`
	Source  string `json:"source"`
	// Stream is the ID of the stream that first read it.
	Stream int   `json:"stream"`
	Kind   Kind  `json:"kind"`
	Group  Group `json:"group,omitempty"`
	Unit   Unit  `json:"unit,omitempty"`
	// Bits is the counter's width. 0 stands for 64.
	Bits     int      `json:"bits"`
	Overflow Overflow `json:"overflow,omitempty"`
	// RefreshNs is how long a value may stand before the driver fetches a new one.
	RefreshNs int64 `json:"refresh_ns,omitempty"`
	// DriverTime is set if time_ns is the driver's own time for the value.
	DriverTime bool `json:"driver_time,omitempty"`
	// A portable counter is Scale times the sum of the counters named in Parts.
	// A Scale of 0 stands for 1.
	Parts []string `json:"parts,omitempty"`
	Scale uint64   `json:"scale,omitempty"`
	// A GPU's series have its PCI address, and the recorded ports that are nearest to it in the PCI tree.
	PCIAddress   string   `json:"pci_address,omitempty"`
	NearestPorts []string `json:"nearest_ports,omitempty"`
}

// SourceSim is the source of simulated series, which must be labelled wherever they show.
const SourceSim = "sim"

// SourceHost is the source of the series that tell of a host's CPUs, storage, memory and
// GPUs. Their devices are no ports, and have no [Port].
const SourceHost = "host"

// Kind says whether a series counts or measures.
type Kind string

// The kinds of series.
const (
	Counter Kind = "counter"
	Gauge   Kind = "gauge"
)

// Group says why a series is worth looking at. Most have none.
type Group string

// The groups of series.
const (
	Traffic    Group = "traffic"
	Congestion Group = "congestion"
	Errors     Group = "error"
	// Corrections are what FEC put right. Sound links make them too, so they are no errors.
	Corrections Group = "correction"
)

// Unit is what a series counts. It is free text, and empty if unknown.
type Unit string

// The units that readers give a meaning.
const (
	Bytes        Unit = "bytes"
	Packets      Unit = "packets"
	Nanoseconds  Unit = "ns"
	Microseconds Unit = "us"
)

// Overflow says what a counter of under 64 bits does at its top.
// If it is empty, every fall is a reset.
type Overflow string

// The ways to overflow.
const (
	Wraps  Overflow = "wraps"
	Sticks Overflow = "sticks"
)

// Change says how a counter got from one value to the next.
type Change uint8

// The ways for a counter to change.
const (
	// Rose means that it rose or stood still.
	Rose Change = iota
	// Wrapped means that it rose past its top.
	Wrapped
	// Reset means that it was cleared. The increase is unknown, and given as 0.
	Reset
	// Saturated means that it is stuck at its top. The increase is a lower bound.
	Saturated
)

// A narrow counter that seems to have wrapped faster than this was cleared.
const (
	narrowBits          = 32
	narrowMaxPerNanosec = 10
)

// Increase returns how much the counter rose between two values that were read
// elapsedNs apart. A gauge has no increase.
func (s *Series) Increase(from, to uint64, elapsedNs int64) (uint64, Change) {
	switch {
	case s.Kind == Gauge:
		return 0, Rose
	case to < from:
		return s.fall(from, to, elapsedNs)
	case s.IsSaturated(to):
		return to - from, Saturated
	}
	return to - from, Rose
}

// IsSaturated reports whether value is the top at which the counter sticks.
// A value above the top shows that the counter is wider than was thought.
func (s *Series) IsSaturated(value uint64) bool {
	return s.Overflow == Sticks && s.Kind != Gauge && value == s.mask()*max(s.Scale, 1)
}

func (s *Series) fall(from, to uint64, elapsedNs int64) (uint64, Change) {
	if s.Overflow != Wraps || s.Bits <= 0 || s.Bits >= 64 {
		return 0, Reset
	}
	increase := (to - from) & s.mask()
	tooFast := s.Bits <= narrowBits && int64(increase/narrowMaxPerNanosec) >= elapsedNs
	if increase > s.mask()>>1 || tooFast {
		return 0, Reset
	}
	return increase, Wrapped
}

func (s *Series) mask() uint64 {
	if s.Bits <= 0 || s.Bits >= 64 {
		return 1<<64 - 1
	}
	return 1<<s.Bits - 1
}

// IsThroughput reports whether the series counts bytes of traffic.
func (s *Series) IsThroughput() bool { return s.Kind != Gauge && s.Group == Traffic && s.Unit == Bytes }

// IsTrouble reports whether the series counts congestion or errors.
func (s *Series) IsTrouble() bool {
	return s.Kind != Gauge && (s.Group == Congestion || s.Group == Errors)
}

// Direction returns "tx" or "rx" for the bytes that a port or interface sent or
// received, and "" for any other series.
func (s *Series) Direction() string {
	switch s.Counter {
	case "tx_bytes", "net.tx_bytes":
		return "tx"
	case "rx_bytes", "net.rx_bytes":
		return "rx"
	}
	return ""
}
