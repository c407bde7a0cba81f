package live

import (
	"maps"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/selector"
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

// A Diagnosis holds what was found in the last [Minute].
type Diagnosis struct {
	Freshness
	Loop *diagnose.Loop
	// Findings has those of the loop first.
	Findings []diagnose.Finding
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
	Window, Minute Figures
	// History has the mean rate of each of the last seconds, or NaN, if the series is a port's Tx or Rx
	// and [Options.Diagnose] is set. It ends at the same second for all series of a host.
	History []float64
	// Totals are the latest. See also [Series.TotalsAt].
	Totals      Totals
	checkpoints []checkpoint
}

// IsPause reports whether the series counts the time in which a port was held up.
func (s *Series) IsPause() bool {
	return s.IsTrouble() && s.Group == schema.Congestion && s.Unit != schema.Bytes && s.Full() > 0
}

// Figures sum up some seconds of a series. For a gauge, they are of its values.
type Figures struct {
	// Mean and Peak are NaN if they are unknown. Peak is at full resolution.
	Mean, Peak float64
	Increase   float64
	// Seconds is the time that has a rate.
	Seconds float64
	// Saturated is set if the counter was stuck at its top.
	Saturated bool
}

// view sums up the tracks, and renews the diagnosis if that is due.
func (s *store) view(now time.Time, problems []error) *View {
	v := &View{Time: now, Problems: problems}
	for _, name := range slices.SortedFunc(maps.Keys(s.hosts), selector.CompareNames) {
		if h := s.hosts[name].view(s.options, now); len(h.Ports) > 0 {
			v.Hosts = append(v.Hosts, h)
			v.Simulated = v.Simulated || slices.ContainsFunc(h.Ports, func(p *Port) bool { return p.Simulated })
		}
	}
	if s.options.Diagnose {
		v.Diagnosis = s.diagnose(v)
	}
	return v
}

func (h *host) view(options Options, now time.Time) *Host {
	view := &Host{Name: h.name, Ended: h.ended}
	if behind := time.Duration(h.clock.behindNs); behind.Abs() > staleAfter {
		view.Behind = behind
	}
	for _, p := range h.ports {
		port := &Port{Port: p.Port, Repeats: h.repeats(p), Series: make([]*Series, len(p.tracks))}
		all := make([]Series, len(p.tracks))
		for i, t := range p.tracks {
			s := &all[i]
			t.checkpoint(h.clock.local(t.endNs), now)
			*s = Series{Series: t.Series, Freshness: h.freshness(t), Totals: t.totals, checkpoints: t.checkpoints}
			s.LinkBitsPerSecond, port.Series[i] = p.linkBitsPerSecond, s
			s.Window, s.Minute = t.figures(options.Window), t.figures(Minute)
			port.extend(s.Freshness)
			port.Simulated = port.Simulated || t.Simulated
			switch t {
			case p.tx:
				port.Tx = s
			case p.rx:
				port.Rx = s
			default:
				continue
			}
			if options.Diagnose {
				s.History = t.history(h.lastNs / second)
			}
		}
		view.extend(port.Freshness)
		view.Ports = append(view.Ports, port)
	}
	slices.SortFunc(view.Ports, func(a, b *Port) int { return selector.CompareNames(a.Device, b.Device) })
	return view
}

func (h *host) freshness(t *track) Freshness {
	last := h.clock.local(t.lastNs)
	if h.ended {
		return Freshness{Last: last}
	}
	return Freshness{last, last.Add(t.patience())}
}
