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
}

type port struct {
	startNs, endNs int64
	// pauses lie between two of its recordings.
	pauses []axis.Span
	link   link
}

// A link is what a device sends over: its own, or for a per-QP set its port's.
type link struct {
	device        string
	bitsPerSecond int64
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
	if err := c.checkLabelKeys(shape.ByLabels); err != nil {
		return nil, err
	}
	if len(f.time) == 0 {
		return nil, c.errNoSamples()
	}
	p := &plan{filter: f, capture: c, shape: shape}
	fromNs, toNs := f.bounds()
	err = c.verify(ctx, func(r *capture.Recording) capture.Selection { return scan.Selection(p.members(r, extra), fromNs, toNs) })
	if err != nil {
		return nil, err
	}
	p.makeTracks(extra)
	switch {
	case len(p.tracks) > 0:
		return p, nil
	case len(c.set.Problems) > 0:
		return nil, errors.New("no selected series has samples in that time, in the files that could be read")
	}
	return nil, c.errNoSamples()
}

func (c *Capture) checkLabelKeys(keys []string) error {
	known := map[string]string{}
	for _, r := range c.set.Recordings {
		maps.Copy(known, r.Labels)
	}
	for _, key := range keys {
		if _, ok := known[key]; !ok {
			return usage.Errorf("no recording has the label %q: the labels are %s", key, cmp.Or(selector.Quoted(slices.Sorted(maps.Keys(known))), "none"))
		}
	}
	return nil
}

// members returns the selected series of a recording that have samples in the selected time.
func (p *plan) members(r *capture.Recording, extra func(*schema.Series) bool) []*scan.Member {
	if !p.matchesRecording(r) {
		return nil
	}
	streams := map[int]series.Pace{}
	for _, s := range r.Streams {
		streams[s.ID] = series.Pace{IntervalNs: s.IntervalNs, UsualReadNs: s.UsualReadNs}
	}
	var members []*scan.Member
	for i, s := range r.Series {
		s.Series = p.capture.facts(s)
		s.RefreshNs = min(s.RefreshNs, int64(longestStep))
		wanted := p.counters.Match(s.Counter) || extra != nil && extra(&s.Series)
		if !wanted || s.Rows == 0 || !p.devices.Match(s.Device) || !p.time.Overlaps(s.FirstNs, s.LastNs+1) {
			continue
		}
		intervalNs := min(streams[s.Stream].IntervalNs, int64(longestStep))
		if intervalNs <= 0 {
			intervalNs = meanIntervalNs(s.Span)
		}
		if s.Kind == schema.Gauge && s.FirstNs == s.LastNs {
			s.LastNs++
		}
		members = append(members, &scan.Member{Recording: r, Index: i, Series: s.Series, IntervalNs: intervalNs, Pace: streams[s.Stream], StartNs: s.FirstNs, EndNs: s.LastNs})
	}
	return members
}

// meanIntervalNs stands in for the interval of a foreign series. It keeps two digits, to make a tidy step.
func meanIntervalNs(span capture.Span) int64 {
	mean := float64(span.LastNs-span.FirstNs) / float64(max(span.Rows-1, 1))
	tidy, _ := strconv.ParseFloat(strconv.FormatFloat(mean, 'e', 1, 64), 64)
	return min(max(int64(tidy), 1), int64(longestStep))
}

func (p *plan) makeTracks(extra func(*schema.Series) bool) {
	tracks := map[trackKey]*track{}
	for _, r := range slices.SortedFunc(slices.Values(p.capture.set.Recordings), scan.Earlier) {
		links, parts := linksOf(r), partsOf(r)
		for _, m := range p.members(r, extra) {
			series, key := p.seriesOf(m)
			t := tracks[key]
			if t == nil {
				t = &track{Series: series, index: len(p.tracks), ports: map[[2]string]port{}}
				tracks[key], p.tracks = t, append(p.tracks, t)
			}
			recorded := r.Series[m.Index]
			t.Part = t.Part && parts[[2]string{recorded.Device, recorded.Counter}]
			t.assumed = t.assumed || recorded.AssumedKind && !p.capture.catalog.Apply(&recorded.Series)
			t.add(m, links[recorded.Device])
		}
	}
	for _, t := range p.tracks {
		t.LinkBitsPerSecond = t.link()
		if t.Step = p.shape.Step; t.Step == 0 && p.shape.sums() {
			t.Step = max(t.Resolution, shortestStep)
		}
	}
}

func (p *plan) seriesOf(m *scan.Member) (Series, trackKey) {
	s := Series{
		Host: m.Recording.Host, Device: m.Series.Device, Counter: m.Series.Counter,
		Kind: cmp.Or(m.Series.Kind, schema.Counter), Unit: m.Series.Unit, Group: m.Series.Group,
		Part: true, Named: p.counters.Named(m.Series.Counter),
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

// linksOf returns the link of each device.
func linksOf(r *capture.Recording) map[string]link {
	links := map[string]link{}
	for _, port := range r.Ports {
		links[port.Device] = link{port.Device, port.BitsPerSecond}
	}
	for _, port := range r.Ports {
		if set := port.QPSet; set != nil {
			links[port.Device] = link{set.Port, cmp.Or(port.BitsPerSecond, links[set.Port].bitsPerSecond)}
		}
	}
	return links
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
	over.bitsPerSecond = max(over.bitsPerSecond, before.link.bitsPerSecond)
	t.ports[key] = port{before.startNs, m.EndNs, before.pauses, over}
	t.Resolution = max(t.Resolution, time.Duration(max(m.IntervalNs, m.Series.RefreshNs)))
	t.Simulated = t.Simulated || m.Series.Source == schema.SourceSim
	t.slowRefresh = t.slowRefresh || series.RefreshNs(&m.Series) > m.IntervalNs
}

// link adds up the speeds of the members' links, each once.
func (t *track) link() (bitsPerSecond int64) {
	speeds := map[[2]string]int64{}
	for key, port := range t.ports {
		if port.link.bitsPerSecond <= 0 {
			return 0
		}
		key[1] = port.link.device
		speeds[key] = max(speeds[key], port.link.bitsPerSecond)
	}
	for _, speed := range speeds {
		bitsPerSecond += speed
	}
	return bitsPerSecond
}

// running returns the time in which any member ran.
func (t *track) running() axis.Axis {
	var spans []axis.Span
	for _, m := range t.members {
		spans = append(spans, axis.Span{StartNs: m.StartNs, EndNs: m.EndNs})
	}
	return axis.Union(spans)
}
