package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/schema"
)

// Coverage says what a selection covers.
type Coverage struct {
	Hosts      []string
	Recordings []Recording
	// Series counts the selected series of all those recordings.
	Series int
	// Start and End bound the selected time in which there are samples.
	Start, End time.Time
	// Counts adds up the streams of the selected series, through their whole recordings.
	Counts    schema.Counts
	Simulated bool
}

// Coverage reads no samples, and so knows only of the damage found so far.
func (c *Capture) Coverage(selection Selection) (Coverage, error) {
	f, err := c.newFilter(selection, false)
	if err != nil {
		return Coverage{}, err
	}
	var covered Coverage
	p := &plan{filter: f, capture: c}
	for _, r := range f.set.Recordings {
		streams := map[int]bool{}
		for _, m := range p.members(r, nil) {
			streams[m.Series.Stream], covered.Series = true, covered.Series+1
			covered.Simulated = covered.Simulated || m.Series.Source == schema.SourceSim
			for s := range f.time.Within(m.StartNs, m.EndNs+1) {
				covered.extend(time.Unix(0, s.StartNs), time.Unix(0, min(s.EndNs, m.EndNs)))
			}
		}
		for _, s := range r.Streams {
			if streams[s.ID] {
				covered.Counts = covered.Counts.Add(s.Counts)
			}
		}
		if len(streams) > 0 {
			covered.Hosts, covered.Recordings = append(covered.Hosts, r.Host), append(covered.Recordings, p.describe(r, covered.Recordings))
		}
	}
	if len(covered.Recordings) == 0 {
		return Coverage{}, c.errNoSamples()
	}
	covered.Hosts = slices.Compact(covered.Hosts)
	slices.SortFunc(covered.Hosts, selector.CompareNames)
	return covered, nil
}

// describe returns a recording with the facts of the selected time.
func (p *plan) describe(r *samples.Recording, others []Recording) Recording {
	described, facts := p.capture.describe(r, others), p.factsOf(r)
	described.Ports = p.capture.withLinkSpeed(facts.Ports)
	described.Events = slices.DeleteFunc(described.Events, func(e schema.Event) bool { return !p.time.Overlaps(e.TimeNs, e.TimeNs+1) })
	for i, s := range described.Streams {
		described.Streams[i].IntervalNs = cmp.Or(facts.Intervals[s.ID].Ns, s.IntervalNs)
	}
	return described
}

func (c *Coverage) extend(start, end time.Time) {
	if c.Start.IsZero() || start.Before(c.Start) {
		c.Start = start
	}
	if end.After(c.End) {
		c.End = end
	}
}
