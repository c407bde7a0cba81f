package diagnose

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A Kind says what sort of thing was found. Later releases may add kinds.
type Kind string

// The kinds of finding. The first nine are about a job, the next five about ports, and the last three about the capture itself.
const (
	LateHost   Kind = "late-host"
	SlowStage  Kind = "slow-stage"
	Uneven     Kind = "uneven"
	SlowLink   Kind = "slow-link"
	Stall      Kind = "stall"
	Hang       Kind = "hang"
	Slowdown   Kind = "slowdown"
	UnusedPort Kind = "unused-port"
	NoVerdict  Kind = "no-verdict"
	Congestion Kind = "congestion"
	Errors     Kind = "errors"
	Setup      Kind = "setup"
	Change     Kind = "change"
	Saturated  Kind = "saturated"
	Clock      Kind = "clock"
	Gaps       Kind = "gaps"
	Unreadable Kind = "unreadable"
)

var kinds = []Kind{
	LateHost, SlowStage, Uneven, SlowLink, Stall, Hang, Slowdown, UnusedPort, NoVerdict,
	Congestion, Errors, Setup, Change, Saturated, Clock, Gaps, Unreadable,
}

// Kinds returns all kinds of finding.
func Kinds() []Kind { return slices.Clone(kinds) }

// IsAboutCapture reports whether a finding of this kind tells of the capture itself, and not of the job or its ports.
func (k Kind) IsAboutCapture() bool { return k == Clock || k == Gaps || k == Unreadable }

// A Finding is something to look at, with its evidence.
type Finding struct {
	Kind Kind
	// Hosts and Devices list all that it is about, each name once. For the kinds about the job's
	// steps, they are the smallest set that is sure to hold the culprit, or empty if that cannot be told.
	Hosts, Devices []string
	// Ports says which device of which host is meant. If it is empty, each of Devices is meant on each of Hosts.
	Ports []Port
	// Start and End bound the time in which it held.
	Start, End time.Time
	// Cost is the share of the job's time that it took, or NaN if that is unknown.
	// It is meant to be within 0.05, unless CostAtLeast says that it is only a lower bound.
	Cost        float64
	CostAtLeast bool
	Simulated   bool

	// Job is the evidence of what was found from the job's steps.
	Job *JobEvidence
	// Counters is the evidence of Congestion, Errors and Saturated, the strongest first.
	Counters []CounterEvidence
	// Setup is the evidence of Setup.
	Setup []SetupEvidence
	// Events is the evidence of Change.
	Events []Event
	// Apart is the evidence of a Clock that has no Job: how long after the other hosts these
	// were recorded, with no time in common. It is negative if they were recorded before.
	Apart time.Duration
	// Gap is the evidence of Gaps.
	Gap *GapEvidence
	// Problems is the evidence of Unreadable.
	Problems []error
}

// A Port names a device of a host.
type Port struct{ Host, Device string }

// CounterEvidence is one counter on the ports of a finding, beside the same counter on their peers.
type CounterEvidence struct {
	// Rows has the highest mean rate first.
	Rows []query.Row
	// Peers counts the ports that they were compared with. It is 0 if there were too few.
	Peers int
	// PeerMedian and PeerMax are of the peers' mean rates.
	PeerMedian, PeerMax float64
}

// SetupEvidence is a fact in which the ports of a finding differ from most of their peers.
type SetupEvidence struct {
	// Fact is a JSON key of [schema.Port], such as "mtu".
	Fact string
	// Odd is one of the ports, and Usual one of those peers.
	Odd, Usual schema.Port
}

// An Event is something that happened on a host.
type Event struct {
	schema.Event
	Host, Recording string
}

// GapEvidence says what the recordings of some hosts lack.
type GapEvidence struct {
	Cause GapCause
	// Counts says what became of their deadlines, if the cause is LostSamples.
	Counts schema.Counts
}

// A GapCause says what is lacking. Later releases may add causes.
type GapCause string

// The causes of gaps.
const (
	// LostSamples means stretches without a sample, reads that were dropped or failed, or over 5% of deadlines missed.
	LostSamples GapCause = "lost-samples"
	// MissingFiles means that files are missing from the middle of a recording.
	MissingFiles GapCause = "missing-files"
	// NoEnd means that a recording still runs, was killed, or lacks its last file.
	NoEnd GapCause = "no-end"
	// ShortRecording means that a host lacks over a tenth of the time, and over 5 s, at either end.
	ShortRecording GapCause = "short-recording"
)

// A Check says how far the comparison of ports reached for one kind of finding.
// Per-QP counter sets are compared with nothing, and not counted.
type Check struct {
	// Compared counts the ports that were compared with a peer. The others had no peer of
	// their kind, carried next to no traffic, or have no such counters or facts.
	Compared, Alone, Idle, Unknown int
	// Uneven lists the counters or facts in which ports differ widely, though no few stand out.
	// Widespread lists the error counters that rose on ports that do not stand out.
	Uneven, Widespread []string
	// Alike is set if some ports were compared, and nothing sets any apart.
	Alike bool
}
