package cause

import (
	"context"
	"errors"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// evidence is what the signals did at the times of a question.
type evidence struct {
	Question
	// during is the question's times with the blur added, and usual its usual ones without any of that.
	during, usual []Span
	// over is the length of during.
	over  time.Duration
	hosts map[string]*host
}

type host struct {
	name string
	// signals has those of each device, by their counters.
	signals map[string]map[string]*signal
	// nearestPorts has those of each GPU.
	nearestPorts map[string][]string
	events       []schema.Event
	// fewest is the usual least number of processes. Since fellAt, there have been fewer.
	fewest float64
	fellAt time.Time
}

// A signal holds a gauge's values, or for a counter of time the share of the time that it counted.
type signal struct{ during, usual mean }

// A mean is weighted by time.
type mean struct{ sum, seconds float64 }

func (m *mean) add(value float64, weight time.Duration) {
	m.sum, m.seconds = m.sum+value*weight.Seconds(), m.seconds+weight.Seconds()
}

func (m mean) value() float64 { return m.sum / m.seconds }

func newEvidence(q Question) *evidence {
	e := &evidence{Question: q, hosts: map[string]*host{}}
	for _, s := range q.During {
		s = Span{s.Start.Add(-limits.blur), s.End.Add(limits.blur)}
		if last := len(e.during) - 1; last >= 0 && !s.Start.After(e.during[last].End) {
			s.Start, e.during = e.during[last].Start, e.during[:last]
		}
		e.during = append(e.during, s)
	}
	for _, s := range e.during {
		e.over += s.End.Sub(s.Start)
	}
	e.usual = without(q.Usual, e.during)
	for _, name := range slices.Concat(q.Suspects, q.Peers) {
		e.hosts[name] = &host{name: name, signals: map[string]map[string]*signal{}, nearestPorts: map[string][]string{}, fewest: math.NaN()}
	}
	return e
}

// gather reads the signals once, and keeps only their means.
func gather(ctx context.Context, c *query.Capture, recordings []query.Recording, selection query.Selection, q Question) (*evidence, error) {
	e := newEvidence(q)
	all := slices.Concat(e.during, e.usual)
	selection = query.Selection{
		Hosts: selection.Hosts, Labels: selection.Labels,
		From: slices.MinFunc(all, func(a, b Span) int { return a.Start.Compare(b.Start) }).Start,
		To:   slices.MaxFunc(all, func(a, b Span) int { return a.End.Compare(b.End) }).End,
	}
	var farthest time.Duration
	for _, ahead := range q.Ahead {
		farthest = max(farthest, ahead.Abs())
	}
	selection.From, selection.To = selection.From.Add(-farthest), selection.To.Add(farthest)
	recorded := map[string]bool{}
	for _, r := range recordings {
		h := e.hosts[r.Host]
		if h == nil || r.Start.After(selection.To) || r.End.Before(selection.From.Add(-e.slack())) {
			continue
		}
		for _, event := range r.Events {
			event.TimeNs -= int64(q.Ahead[r.Host])
			h.events = append(h.events, event)
		}
		for _, s := range r.Series {
			if s.Source == schema.SourceHost && !recorded[s.Counter] {
				recorded[s.Counter], selection.Counters = true, append(selection.Counters, s.Counter)
			}
			if len(s.NearestPorts) > 0 {
				h.nearestPorts[s.Device] = s.NearestPorts
			}
		}
	}
	if len(recorded) == 0 {
		return e, nil
	}
	err := c.Timeline(ctx, selection, query.Shape{}, 0, e.add)
	if errors.Is(err, query.ErrNoSamples) || errors.Is(err, query.ErrNoMatch) {
		err = nil
	}
	return e, err
}

// add takes each series' windows in time order.
func (e *evidence) add(series *query.Series, w query.Window) {
	h := e.hosts[series.Host]
	if h == nil {
		return
	}
	w.Start, w.End = w.Start.Add(-e.Ahead[h.name]), w.End.Add(-e.Ahead[h.name])
	if h.signals[series.Device] == nil {
		h.signals[series.Device] = map[string]*signal{}
	}
	s := h.signals[series.Device][series.Counter]
	if s == nil {
		s = new(signal)
		h.signals[series.Device][series.Counter] = s
	}
	value, usual := w.Mean, overlap(e.usual, Span{w.Start, w.End})
	switch {
	case series.Unit == schema.Microseconds:
		value /= 1e6
	case series.Counter == hostsignal.Stopped:
		value = min(value, 1)
	case series.Counter == hostsignal.Processes:
		h.countProcesses(w, usual > 0 && w.Start.Before(e.during[0].Start.Add(-e.slack())))
	}
	s.during.add(value, overlap(e.during, Span{w.Start, w.End}))
	s.usual.add(value, usual)
}

// meanDuring returns a signal's mean while the delay held, unless too little of that was recorded.
func (e *evidence) meanDuring(h *host, device, counter string) (float64, bool) {
	s := h.signals[device][counter]
	if s == nil || s.during.seconds < limits.covered*e.over.Seconds() {
		return 0, false
	}
	return s.during.value(), true
}

// overlap returns how much of s lies within some spans, which are in order.
func overlap(spans []Span, s Span) (sum time.Duration) {
	for i := sort.Search(len(spans), func(i int) bool { return spans[i].End.After(s.Start) }); i < len(spans) && spans[i].Start.Before(s.End); i++ {
		sum += s.End.Sub(s.Start) - max(0, spans[i].Start.Sub(s.Start)) - max(0, s.End.Sub(spans[i].End))
	}
	return sum
}

// without returns the parts of spans that lie outside the holes. Both are in order.
func without(spans, holes []Span) (left []Span) {
	for _, s := range spans {
		for len(holes) > 0 && !holes[0].End.After(s.Start) {
			holes = holes[1:]
		}
		for i := 0; i < len(holes) && holes[i].Start.Before(s.End); i++ {
			if s.Start.Before(holes[i].Start) {
				left = append(left, Span{s.Start, holes[i].Start})
			}
			s.Start = holes[i].End
		}
		if s.Start.Before(s.End) {
			left = append(left, s)
		}
	}
	return left
}
