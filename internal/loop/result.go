package loop

// A Port is one device of one host.
type Port struct {
	Host, Device string
	// LinkRate is the speed that it claims, in bytes a second, or 0.
	LinkRate float64
	// Lossy is set for an interface. Its network queues or drops what a receiver
	// cannot take, where an RDMA fabric would hold the sender back.
	Lossy bool
}

// A Result is what a [Finder] found. Times are in nanoseconds, and rates in bytes a second.
type Result struct {
	Steps []Step
	// BinNs is the resolution at which the steps were found.
	BinNs int64
	// Hosts and Ports are those whose traffic follows the loop.
	Hosts    []Host
	Ports    []Port
	Findings []Finding
	// HadTraffic reports whether any port moved a byte.
	HadTraffic bool
}

// A Step is one turn of the job's loop: a pause, and the traffic that follows it.
type Step struct {
	StartNs, EndNs int64
	// NetworkNs is the time in which traffic flowed, and Bytes what all hosts sent.
	NetworkNs int64
	Bytes     float64
	// LastHost joined WaitNs after all the others. It is empty if that cannot be told.
	LastHost string
	WaitNs   int64
	// JoinedNs is the end of the longest wait for it.
	JoinedNs int64

	pauseNs int64
	// first is set if no step ends where this one starts, so its start is an estimate.
	first bool
	// interrupted is set if it holds a stall or a checkpoint.
	interrupted bool
	delays      []delay
}

// Ns returns the step's length.
func (s *Step) Ns() int64 { return s.EndNs - s.StartNs }

// A Host sums up one host's part in the loop.
type Host struct {
	Name string
	// LateNs is how long after the median host it usually starts to send.
	LateNs float64
	// TxRate and RxRate are its rates while it sends, and while it receives.
	TxRate, RxRate float64
	// ClockNs is how far its clock is ahead of the median host's, as far as the traffic shows.
	ClockNs int64
}

// A Kind is a kind of finding.
type Kind uint8

// The kinds of finding.
const (
	LateHost Kind = iota
	SlowLink
	Stall
	Slowdown
	Clock
)

// A Link is one direction of a port.
type Link struct {
	Port
	Receives bool
}

// A Finding is something that held the job back, or a clock that is off.
type Finding struct {
	Kind Kind
	// Hosts are sure to include the culprit. There are none if the counters cannot tell.
	Hosts          []string
	StartNs, EndNs int64
	// LostNs is the time that the job lost by it.
	LostNs float64
	// Steps counts those in which it showed.
	Steps int
	// Ns is how late a host joins, how long a stall lasts, how much longer
	// a step has become, or how far a clock is ahead.
	Ns int64
	// NeedsAllHosts is set if Hosts would look the same if they waited for a host that was not recorded.
	NeedsAllHosts bool
	// Hang is set for a stall after which the loop never went on.
	Hang bool

	// One of Links carries at most Rate, where its peers reach PeerRate.
	Links          []Link
	Rate, PeerRate float64
	// Claimed is set if PeerRate is only the speed that the peers claim, as back-pressure holds them to Rate too.
	Claimed bool
}

// lostTo returns the time that other findings took while this one held.
func (f *Finding) lostTo(others []Finding) (ns float64) {
	for _, o := range others {
		ns += o.LostNs * float64(max(min(o.EndNs, f.EndNs)-max(o.StartNs, f.StartNs), 0)) / float64(o.EndNs-o.StartNs)
	}
	return ns
}

// Ns returns the job's time: that of its steps, and of any hang after them.
func (r *Result) Ns() (ns int64) {
	for i := range r.Steps {
		ns += r.Steps[i].Ns()
	}
	for _, f := range r.Findings {
		if f.Hang {
			ns += int64(f.LostNs)
		}
	}
	return ns
}
