package query

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/rdmarec/rdmarec/internal/samples"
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
	// A tail sets only, to narrow the selection, and runs, to tell the recordings that have more to come.
	only func(*schema.Series) bool
	runs func(*samples.Recording) bool
	// zeros are the percentiles that idle rows share, if they do.
	zeros []float64
	// facts are those last asked for.
	facts    samples.Facts
	factsFor *samples.Recording
}

// A track is a series of the answer, and the recorded series that it is made of.
type track struct {
	Series
	// index is its place in the plan.
	index   int
	members []*scan.Member
	// ports has the latest state of each host and device among the members.
	ports                         []port
	slowRefresh, assumed, overlap bool
	// selected is false for a series that is read only for its relation to others. up is set if any of its ports was.
	selected, up bool
	// link has the speeds through time, and speedBySlot their means, if they change.
	link        series.Link
	speedBySlot map[int]*series.MeanSpeed
}

type port struct {
	// first is its earliest member.
	first *scan.Member
	endNs int64
	// pauses lie between two of its recordings.
	pauses []axis.Span
	link   *link
}

// numbering gives each value a small number, to keep the keys of large maps small.
type numbering map[[4]string]int32

func (n numbering) of(names ...string) int32 {
	var key [4]string
	copy(key[:], names)
	number, known := n[key]
	if !known {
		number = int32(len(n))
		n[key] = number
	}
	return number
}

// plan checks the files that a selection needs, and plans with those that are
// sound. It also takes the series of selected devices for which extra is true.
func (c *Capture) plan(ctx context.Context, selection Selection, shape Shape, extra func(*schema.Series) bool) (*plan, error) {
	p, err := c.verifiedPlan(ctx, selection, shape, extra)
	if err != nil {
		return nil, err
	}
	if p.makeTracks(p.set.Recordings, extra); len(p.tracks) == 0 {
		return nil, p.errNoTracks()
	}
	return p, nil
}

// verifiedPlan returns a plan that has no tracks yet.
func (c *Capture) verifiedPlan(ctx context.Context, selection Selection, shape Shape, extra func(*schema.Series) bool) (*plan, error) {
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
	p.set, err = c.verify(ctx, p.set, func(r *samples.Recording) samples.Selection { return scan.Selection(p.members(r, extra), fromNs, toNs) })
	return p, err
}

func (p *plan) errNoTracks() error {
	if len(p.set.Problems) > 0 {
		return ofKind(ErrNoSamples, errors.New("no selected series has samples in that time, in the files that could be read"))
	}
	return p.capture.errNoSamples()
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
func (p *plan) members(r *samples.Recording, extra func(*schema.Series) bool) []*scan.Member {
	if !p.matchesRecording(r) {
		return nil
	}
	var members []*scan.Member
	var names []string
	aliases := p.aliases(r)
	for i, s := range r.Series {
		if s.Rows == 0 || !p.time.Overlaps(s.FirstNs, s.LastNs+1) || !p.devices.Match(s.Device) {
			continue
		}
		if s.Series = p.capture.facts(r, s); p.passesOver(s.Series) {
			continue
		}
		if names = append(names[:0], s.Counter); aliases[s.Counter] != "" {
			names = append(names, aliases[s.Counter])
		}
		selected := p.counters.Match(names...)
		if !selected && (extra == nil || !extra(s.Series)) || p.only != nil && !p.only(s.Series) {
			continue
		}
		interval := p.factsOf(r).Intervals[s.Stream]
		if interval.Ns <= 0 {
			interval.Ns = meanIntervalNs(s.Span)
		}
		interval.Ns = max(interval.Ns, s.ThinnedNs)
		if p.runs != nil && p.runs(r) && r.LastNs-s.LastNs <= int64(Patience)+2*interval.Ns {
			s.LastNs = axis.MaxNs // so no later recording's samples count for now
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
func (p *plan) factsOf(r *samples.Recording) samples.Facts {
	if p.factsFor != r {
		p.factsFor, p.facts = r, r.During(p.bounds())
	}
	return p.facts
}

// meanIntervalNs stands in for the interval of a foreign series. It keeps two digits, to make a tidy step.
func meanIntervalNs(span samples.Span) int64 {
	mean := float64(span.LastNs-span.FirstNs) / float64(max(span.Rows-1, 1))
	tidy, _ := strconv.ParseFloat(strconv.FormatFloat(mean, 'e', 1, 64), 64)
	return min(max(int64(tidy), 1), int64(longestStep))
}

// makeTracks replaces the plan's tracks with those of some recordings.
func (p *plan) makeTracks(recordings []*samples.Recording, extra func(*schema.Series) bool) {
	p.tracks = nil
	// A track is known by its owner and its counter, and a port of a sum by its track and its name.
	numbers, tracks, ports := numbering{}, map[[2]int32]*track{}, map[[2]int32]int{}
	for _, r := range slices.SortedFunc(slices.Values(recordings), scan.Earlier) {
		members := p.members(r, extra)
		if len(members) == 0 {
			continue
		}
		links, parts := linksOf(p.factsOf(r)), partsOf(r)
		owner, labels := p.ownerOf(r)
		ownerNumber := numbers.of(owner.Host, owner.Recording, labels)
		for _, m := range members {
			s := p.seriesOf(owner, m)
			key := [2]int32{ownerNumber, numbers.of(s.Device, s.Counter, string(s.Kind), string(s.Unit))}
			t := tracks[key]
			if t == nil {
				t = &track{Series: s, index: len(p.tracks)}
				tracks[key], p.tracks = t, append(p.tracks, t)
			}
			recorded := r.Series[m.Index]
			t.Part = t.Part && parts[[2]string{recorded.Device, recorded.Counter}]
			t.assumed = t.assumed || recorded.AssumedKind && !p.capture.catalog.Apply(new(*recorded.Series))
			at, known := 0, false
			if p.shape.sums() {
				key = [2]int32{int32(t.index), numbers.of(r.Host, recorded.Device)}
				if at, known = ports[key]; !known {
					at, ports[key] = len(t.ports), len(t.ports)
				}
			}
			over := cmp.Or(links[recorded.Device], &noLink)
			t.PerQP = t.PerQP || over.perQP && !p.shape.SumDevices
			t.add(m, at, over)
		}
	}
	for _, t := range p.tracks {
		p.setLink(t)
		if t.Step = p.shape.Step; t.Step == 0 && p.shape.sums() {
			t.Step = max(t.Resolution, shortestStep)
		}
	}
}

// ownerOf returns what the tracks of a recording have in common, and their labels as one text.
func (p *plan) ownerOf(r *samples.Recording) (s Series, labels string) {
	if s.Host = r.Host; p.shape.SumHosts {
		s.Host = Summed
	}
	if p.shape.ByRecording {
		s.Recording = r.ID
	}
	for _, key := range p.shape.ByLabels {
		if s.Labels == nil {
			s.Labels = map[string]string{}
		}
		s.Labels[key] = r.Labels[key]
		labels += strconv.Quote(s.Labels[key])
	}
	return s, labels
}

func (p *plan) seriesOf(s Series, m *scan.Member) Series {
	if s.Device, s.Counter = m.Series.Device, m.Series.Counter; p.shape.SumDevices {
		s.Device = Summed
	}
	s.Kind, s.Unit, s.Group = cmp.Or(m.Series.Kind, schema.Counter), m.Series.Unit, m.Series.Group
	s.Part, s.Named, s.Labels = true, m.Named, maps.Clone(s.Labels)
	return s
}

// partsOf returns the devices and counters from which a recorded portable counter is made.
func partsOf(r *samples.Recording) map[[2]string]bool {
	parts := map[[2]string]bool{}
	for _, s := range r.Series {
		for _, part := range s.Parts {
			parts[[2]string{s.Device, part}] = part != s.Counter
		}
	}
	return parts
}

// add takes the members in the order of their recordings, each with its port's place.
// Time for which an earlier one has the same port's counter is not counted twice.
func (t *track) add(m *scan.Member, at int, over *link) {
	if at == len(t.ports) {
		t.ports = append(t.ports, port{first: m, link: &noLink})
	}
	port := &t.ports[at]
	switch {
	case port.first == m:
	case port.endNs > m.StartNs:
		t.overlap, m.StartNs = true, port.endNs
		if m.EndNs <= m.StartNs {
			return
		}
	default:
		port.pauses = append(port.pauses, axis.Span{StartNs: port.endNs, EndNs: m.StartNs})
	}
	m.Track, t.members = t.index, append(t.members, m)
	port.endNs, port.link = m.EndNs, port.link.then(over, m.StartNs)
	// The slow pace of a port that is down must not coarsen a sum.
	if !m.Down && !t.up {
		t.up, t.Resolution = true, 0
	}
	if !m.Down || !t.up {
		t.Resolution = max(t.Resolution, time.Duration(max(m.IntervalNs, m.Series.RefreshNs)))
	}
	t.selected = t.selected || m.Selected
	t.Simulated = t.Simulated || m.Series.Source == schema.SourceSim
	t.slowRefresh = t.slowRefresh || series.RefreshNs(m.Series) > m.IntervalNs
}

// running returns the time in which any member ran.
func (t *track) running() axis.Axis {
	var spans []axis.Span
	for _, m := range t.members {
		spans = append(spans, axis.Span{StartNs: m.StartNs, EndNs: m.EndNs})
	}
	return axis.Union(spans)
}
