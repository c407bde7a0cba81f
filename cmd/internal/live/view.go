package live

import (
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// A View is how things stood at one time. Several goroutines may read it.
type View struct {
	Time time.Time
	// Hosts, their ports and those ports' series are in the order of their names.
	Hosts []*Host
	// Diagnosis is nil unless [Options.Diagnose] is set and some host is live.
	Diagnosis *Diagnosis
	// Problems says what could not be read just now, or why there is nothing to show.
	Problems  []error
	Simulated bool
}

// A Diagnosis holds what was found in the last [Minute], or in the last steps of a slow job, and any hang that goes on.
type Diagnosis struct {
	Freshness
	Loop *diagnose.Loop
	// Findings has the hangs first, and then the costliest.
	Findings []diagnose.Finding
	// Settled are those to act on. They leave out a hang that is younger
	// than [Options.HangAfter], and the lack of a verdict, with which every job starts.
	Settled []diagnose.Finding
	// Jobs are those with steps that run, hang, or have lately fallen silent.
	Jobs []Job
}

// A Job is as its steps last showed it.
type Job struct {
	*diagnose.Job
	// Step is its usual step time, and Silent how long it is known to have had no traffic, to within a second.
	Step, Silent time.Duration
}

// Freshness says how old some data is, by the clock of this machine.
type Freshness struct {
	// Last is the time of the last sample.
	Last time.Time
	// Expires is when the data is stale, unless more has come.
	Expires time.Time
}

// Stale reports whether the data is too old to stand for the present. Its rates must then not be shown.
func (f Freshness) Stale(now time.Time) bool { return !now.Before(f.Expires) }

func (f *Freshness) extend(other Freshness) {
	if other.Last.After(f.Last) {
		f.Last = other.Last
	}
	if other.Expires.After(f.Expires) {
		f.Expires = other.Expires
	}
}

// A Host is as fresh as the freshest of its ports.
type Host struct {
	Name string
	Freshness
	// Ended is set if its recordings have ended in good order.
	Ended bool
	// Behind is how far the times of its samples steadily lie behind this machine's
	// clock, or 0 if that is too little to tell. Freshness allows for it.
	Behind time.Duration
	Ports  []*Port
}

// A Port is as fresh as the freshest of its series.
type Port struct {
	schema.Port
	Freshness
	// Tx and Rx are those of its series that count its bytes, or nil.
	Tx, Rx *Series
	Series []*Series
	// Repeats is set if other ports of the host count the same bytes, as for a per-QP set.
	Repeats   bool
	Simulated bool
}

// A Series holds the figures of one counter.
type Series struct {
	query.Series
	Freshness
	// Window covers [Options.Window], and Minute the last [Minute]. Both start on a whole second.
	Window, Minute query.Figures
	// History has the mean rate of each of the last seconds, or NaN, if the series is a port's Tx or Rx
	// and [Options.Details] is set. It ends at the same second for all series of a host.
	History []float64
	// Totals are the latest. See also [Series.TotalsAt].
	Totals      Totals
	checkpoints checkpoints
}
