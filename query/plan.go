package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/query/internal/scan"
	"github.com/rdmarec/rdmarec/schema"
)

const shortestStep, longestStep = time.Microsecond, 366 * 24 * time.Hour

// A plan says what is to be read, and how it is put together.
type plan struct {
	*filter
	capture *Capture
	shape   Shape
	tracks  []*track
	// facts are those last asked for.
	facts    capture.Facts
	factsFor *capture.Recording
}

// A track is a series of the answer, and the recorded series that it is made of.
type track struct {
	Series
	// index is its place in the plan.
	index   int
	members []*scan.Member
	// ports has the latest state of each host and device among the members.
	ports                         map[[2]string]port
	slowRefresh, assumed, overlap bool
	// selected is false for a series that is read only for its relation to others. up is set if any of its ports was.
	selected, up bool
	// link has the speeds through time, and speedBySlot their means, if they change.
	link        series.Link
	speedBySlot map[int]*series.MeanSpeed
}

type port struct {
	startNs, endNs int64
	// pauses lie between two of its recordings.
	pauses []axis.Span
	link   link
}

type trackKey struct {
	host, device, counter, recording, labels string
	kind                                     schema.Kind
	unit                                     schema.Unit
}

// plan checks the files that a selection needs, and plans with those that are
// sound. It also takes the series of selected devices for which extra is true.
func (c *Capture) plan(ctx context.Context, selection Selection, shape Shape, extra func(*schema.Series) bool) (*plan, error) {
	if shape.Step != 0 && (shape.Step < shortestStep || shape.Step > longestStep) {
		return nil, usage.Errorf("a step of %v is out of range: use 1us to %.0fh", shape.Step, longestStep.Hours())
	}
	f, err := c.newFilter(selection, shape.ByPhase)
	if err != nil {
		return nil, err
	}
	if err := f.checkLabelKeys(shape.ByLabels); err != nil {
		return nil, err
	}
	if len(f.time) == 0 {
		return nil, c.errNoSamples()
	}
	p := &plan{filter: f, capture: c, shape: shape}
	fromNs, toNs := f.bounds()
	p.set, err = c.verify(ctx, p.set, func(r *capture.Recording) capture.Selection { return scan.Selection(p.members(r, extra), fromNs, toNs) })
	if err != nil {
		return nil, err
	}
	p.makeTracks(extra)
	switch {
	case len(p.tracks) > 0:
		return p, nil
	case len(p.set.Problems) > 0:
		return nil, ofKind(ErrNoSamples, errors.New("no selected series has samples in that time, in the files that could be read"))
	}
	return nil, c.errNoSamples()
}

func (f *filter) checkLabelKeys(keys []string) error {
	known := map[string]string{}
	for _, r := range f.set.Recordings {
		maps.Copy(known, r.Labels)
	}
	for _, key := range keys {
		if _, ok := known[key]; !ok {
			return ofKind(ErrNoMatch, usage.Errorf("no recording has the label %q: the labels are %s", key, cmp.Or(selector.Quoted(slices.Sorted(maps.Keys(known))), "none")))
		}
	}
	return nil
}

// members returns the selected series of a recording that have samples in the selected time.
func (p *plan) members(r *capture.Recording, extra func(*schema.Series) bool) []*scan.Member {
	if !p.matchesRecording(r) {
		return nil
	}
	var members []*scan.Member
	aliases := p.aliases(r)
	for i, s := range r.Series {
		if s.Rows == 0 || !p.time.Overlaps(s.FirstNs, s.LastNs+1) || !p.devices.Match(s.Device) {
			continue
		}
		s.Series = p.capture.facts(r, s)
		s.RefreshNs = min(s.RefreshNs, int64(longestStep))
		names := []string{s.Counter, aliases[s.Counter]}
		if names[1] == "" {
			names = names[:1]
		}
		selected := p.counters.Match(names...)
		if !selected && (extra == nil || !extra(&s.Series)) {
			continue
		}
		interval := p.factsOf(r).Intervals[s.Stream]
		if interval.Ns <= 0 {
			interval.Ns = meanIntervalNs(s.Span)
		}
		if s.Kind == schema.Gauge && s.FirstNs == s.LastNs {
			s.LastNs++ // its only value stands for a nanosecond
		}
		members = append(members, &scan.Member{
			Recording: r, Index: i, Series: s.Series, IntervalNs: min(interval.Ns, int64(longestStep)), Down: interval.Down,
			Selected: selected, Named: selected && p.counters.Named(names...), StartNs: s.FirstNs, EndNs: s.LastNs,
		})
	}
	return members
}

// factsOf returns a recording's facts in the selected time.
func (p *plan) factsOf(r *capture.Recording) capture.Facts {
	if p.factsFor != r {
		p.factsFor, p.facts = r, r.During(p.bounds())
	}
	return p.facts
}

// meanIntervalNs stands in for the interval of a foreign series. It keeps two digits, to make a tidy step.
func meanIntervalNs(span capture.Span) int64 {
	mean := float64(span.LastNs-span.FirstNs) / float64(max(span.Rows-1, 1))
	tidy, _ := strconv.ParseFloat(strconv.FormatFloat(mean, 'e', 1, 64), 64)
	return min(max(int64(tidy), 1), int64(longestStep))
}

func (p *plan) makeTracks(extra func(*schema.Series) bool) {
	tracks := map[trackKey]*track{}
	for _, r := range slices.SortedFunc(slices.Values(p.set.Recordings), scan.Earlier) {
		members := p.members(r, extra)
		if len(members) == 0 {
			continue
		}
		links, parts := linksOf(p.factsOf(r)), partsOf(r)
		for _, m := range members {
			s, key := p.seriesOf(m)
			t := tracks[key]
			if t == nil {
				t = &track{Series: s, index: len(p.tracks), ports: map[[2]string]port{}}
				tracks[key], p.tracks = t, append(p.tracks, t)
			}
			recorded := r.Series[m.Index]
			t.Part = t.Part && parts[[2]string{recorded.Device, recorded.Counter}]
			t.assumed = t.assumed || recorded.AssumedKind && !p.capture.catalog.Apply(&recorded.Series)
			t.add(m, links[recorded.Device])
		}
	}
	for _, t := range p.tracks {
		p.setLink(t)
		if t.Step = p.shape.Step; t.Step == 0 && p.shape.sums() {
			t.Step = max(t.Resolution, shortestStep)
		}
	}
}

func (p *plan) seriesOf(m *scan.Member) (Series, trackKey) {
	s := Series{
		Host: m.Recording.Host, Device: m.Series.Device, Counter: m.Series.Counter,
		Kind: cmp.Or(m.Series.Kind, schema.Counter), Unit: m.Series.Unit, Group: m.Series.Group,
		Part: true, Named: m.Named,
	}
	if p.shape.SumHosts {
		s.Host = Summed
	}
	if p.shape.SumDevices {
		s.Device = Summed
	}
	if p.shape.ByRecording {
		s.Recording = m.Recording.ID
	}
	var labels strings.Builder
	for _, key := range p.shape.ByLabels {
		if s.Labels == nil {
			s.Labels = map[string]string{}
		}
		s.Labels[key] = m.Recording.Labels[key]
		labels.WriteString(strconv.Quote(s.Labels[key]))
	}
	return s, trackKey{s.Host, s.Device, s.Counter, s.Recording, labels.String(), s.Kind, s.Unit}
}

// partsOf returns the devices and counters from which a recorded portable counter is made.
func partsOf(r *capture.Recording) map[[2]string]bool {
	parts := map[[2]string]bool{}
	for _, s := range r.Series {
		for _, part := range s.Parts {
			parts[[2]string{s.Device, part}] = part != s.Counter
		}
	}
	return parts
}

// add takes the members in the order of their recordings. Time for which an
// earlier one has the same port's counter is not counted twice.
func (t *track) add(m *scan.Member, over link) {
	key := [2]string{m.Recording.Host, m.Series.Device}
	before, known := t.ports[key]
	switch {
	case known && before.endNs > m.StartNs:
		t.overlap, m.StartNs = true, before.endNs
		if m.EndNs <= m.StartNs {
			return
		}
	case known:
		before.pauses = append(before.pauses, axis.Span{StartNs: before.endNs, EndNs: m.StartNs})
	default:
		before.startNs = m.StartNs
	}
	m.Track, t.members = t.index, append(t.members, m)
	t.ports[key] = port{before.startNs, m.EndNs, before.pauses, before.link.then(over, m.StartNs)}
	// The slow pace of a port that is down must not coarsen a sum.
	if !m.Down && !t.up {
		t.up, t.Resolution = true, 0
	}
	if !m.Down || !t.up {
		t.Resolution = max(t.Resolution, time.Duration(max(m.IntervalNs, m.Series.RefreshNs)))
	}
	t.selected = t.selected || m.Selected
	t.Simulated = t.Simulated || m.Series.Source == schema.SourceSim
	t.slowRefresh = t.slowRefresh || series.RefreshNs(&m.Series) > m.IntervalNs
}

// running returns the time in which any member ran.
func (t *track) running() axis.Axis {
	var spans []axis.Span
	for _, m := range t.members {
		spans = append(spans, axis.Span{StartNs: m.StartNs, EndNs: m.EndNs})
	}
	return axis.Union(spans)
}
