package live

import (
	"context"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// Minute is the time that findings and histories cover.
	Minute = time.Minute
	// MaxWindow is the longest [Options.Window].
	MaxWindow = 10 * time.Minute
)

// Options say what to keep.
type Options struct {
	// Window is the time that means and peaks cover.
	Window time.Duration
	// Details keeps every counter, and histories. Without it, just the ports' bytes and the counters of congestion and errors are read.
	Details bool
	// Diagnose looks for steps and findings.
	Diagnose bool
	// HangAfter is how long a job must be silent to count as hung. If it is 0, that is ten steps, and at least a minute.
	HangAfter time.Duration
	// For a capture, LinkBitsPerSecond overrides what the drivers claim, and CatalogFile is the user's own table of counters.
	LinkBitsPerSecond int64
	CatalogFile       string
}

// A viewer makes views of a tail.
type viewer struct {
	options   Options
	selection query.Selection
	tail      *query.Tail
	hosts     map[*query.TailHost]*watched

	diagnosis *diagnose.Diagnosis
	renewals  renewals
	jobs      []*job
	looks     looks
}

// watched is what is remembered of a host from one view to the next.
type watched struct {
	clock clock
	// view is that of the host after so many reads.
	view        *Host
	reads       int
	checkpoints map[*query.TailSeries]checkpoints
}

func newViewer(selection query.Selection, options Options, since time.Time) (*viewer, error) {
	keep := query.TailOptions{Since: since, Keep: max(options.Window, Minute), BusyShares: BusyShares[:]}
	if !options.Details {
		keep.Wants = func(s *schema.Series) bool {
			return s.Direction() != "" || s.IsTrouble() || s.Group == schema.Corrections
		}
	}
	if options.Diagnose {
		keep.Recent = Minute
	}
	tail, err := query.NewTail(selection, keep)
	return &viewer{options: options, selection: selection, tail: tail}, err
}

// view sums up the hosts that have something new, and renews the diagnosis if that is due.
func (w *viewer) view(ctx context.Context, now time.Time, problems []error) *View {
	v := &View{Time: now, Problems: problems}
	before := w.hosts
	w.hosts = make(map[*query.TailHost]*watched, len(before))
	for _, h := range w.tail.Hosts() {
		known := before[h]
		if known == nil {
			known = new(watched)
		}
		if known.reads != h.Reads {
			known.renew(h, w.options, now)
		}
		w.hosts[h], v.Hosts = known, append(v.Hosts, known.view)
		v.Simulated = v.Simulated || slices.ContainsFunc(known.view.Ports, func(p *Port) bool { return p.Simulated })
	}
	if w.options.Diagnose {
		w.diagnose(ctx, v)
	}
	return v
}

func (w *watched) renew(h *query.TailHost, options Options, now time.Time) {
	w.clock.hear(h.Last, now)
	view := &Host{Name: h.Name, Ended: h.Ended}
	if w.clock.behind.Abs() > query.Patience {
		view.Behind = w.clock.behind
	}
	before, all := w.checkpoints, make([]Series, len(h.Series))
	w.checkpoints = make(map[*query.TailSeries]checkpoints, len(before))
	ports := map[string]*Port{}
	for i, tailed := range h.Series {
		s := &all[i]
		*s = Series{Series: tailed.Series, Totals: Totals{Increase: tailed.Increase}}
		s.Window, s.Minute = tailed.Between(tailed.End.Add(-options.Window), tailed.End), tailed.Between(tailed.End.Add(-Minute), tailed.End)
		s.Last = w.clock.local(tailed.Last)
		if !h.Ended {
			s.Expires = s.Last.Add(query.Patience + 2*s.Resolution)
		}
		copy(s.Totals.BusySeconds[:], tailed.BusySeconds)
		s.checkpoints = before[tailed].with(s.Totals, w.clock.local(tailed.End), now)
		w.checkpoints[tailed] = s.checkpoints

		p := ports[s.Device]
		if p == nil {
			p = &Port{Port: h.Ports[s.Device]}
			p.Device, ports[s.Device], view.Ports = s.Device, p, append(view.Ports, p)
		}
		p.Series, p.Simulated = append(p.Series, s), p.Simulated || s.Simulated
		p.extend(s.Freshness)
		view.extend(s.Freshness)
	}
	bytesAt := func(i int) *Series {
		if i < 0 {
			return nil
		}
		if options.Details {
			all[i].History = history(h.Series[i], h.Last)
		}
		return &all[i]
	}
	for _, bytes := range query.BytesOfPorts(lists.Map(h.Series, func(s *query.TailSeries) query.Series { return s.Series })) {
		p := ports[bytes.Device]
		p.Tx, p.Rx, p.Repeats = bytesAt(bytes.Tx), bytesAt(bytes.Rx), bytes.Repeats
	}
	w.view, w.reads = view, h.Reads
}

// history returns the mean rate in each whole second of the minute before a time.
func history(s *query.TailSeries, before time.Time) []float64 {
	rates, first := make([]float64, Minute/time.Second), before.Truncate(time.Second).Add(-Minute)
	for i := range rates {
		start := first.Add(time.Duration(i) * time.Second)
		rates[i] = s.Between(start, start.Add(time.Second)).Mean
	}
	return rates
}
