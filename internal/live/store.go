package live

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// Minute is the time that findings and histories cover.
	Minute = time.Minute
	// MaxWindow is the longest [Options.Window].
	MaxWindow = 10 * time.Minute
	// staleAfter allows for a few commits that come late.
	staleAfter = 5 * time.Second
)

// Options say what to keep.
type Options struct {
	// Window is the time that means and peaks cover.
	Window time.Duration
	// Diagnose keeps every counter, histories, steps and findings. Without it,
	// just the ports' bytes and the counters of congestion and errors are read.
	Diagnose bool
	// LinkBitsPerSecond, if set, overrides what the drivers claim.
	LinkBitsPerSecond int64
}

// A store holds the tracks. Each round, a source describes its recordings,
// lets the store plan, feeds it their samples, and takes a view.
type store struct {
	options Options
	hosts   map[string]*host
	job     job
}

func newStore(options Options) *store { return &store{options: options, hosts: map[string]*host{}} }

func (s *store) keepNs() int64 { return int64(max(s.options.Window, Minute)) }

type host struct {
	name  string
	ports map[string]*port
	// events are those of the last minute.
	events []schema.Event
	lastNs int64
	clock  clock
	ended  bool
	// hasOwnBytes is set if a port counts bytes, and not just an interface.
	hasOwnBytes bool
}

type port struct {
	schema.Port
	// linkBitsPerSecond is what the port sends over: its own link, or for a per-QP set its port's.
	linkBitsPerSecond int64
	tracks            []*track
	tx, rx            *track
}

// A feed turns the samples of one recording into intervals for its host's tracks.
type feed struct {
	host        *host
	store       *store
	countFromNs int64
	inputs      map[[2]string]*input
	ended       bool
}

// An input is one series of a feed.
type input struct {
	facts      schema.Series
	resolution time.Duration
	builder    *series.Builder
	track      *track
}

// newFeed starts a recording, whose increases count in the totals from a time on.
func (s *store) newFeed(name string, countFromNs int64) *feed {
	if s.hosts[name] == nil {
		s.hosts[name] = &host{name: name, ports: map[string]*port{}}
	}
	return &feed{host: s.hosts[name], store: s, countFromNs: countFromNs, inputs: map[[2]string]*input{}}
}

func (s *store) wants(facts *schema.Series) bool {
	return facts.Source != schema.SourceHost && (s.options.Diagnose || facts.Direction() != "" || facts.IsTrouble())
}

// input returns the input of a series that was read at an interval, last at lastNs. It makes what is not there yet.
func (f *feed) input(facts *schema.Series, intervalNs, lastNs int64) *input {
	key := [2]string{facts.Device, facts.Counter}
	in := f.inputs[key]
	if in == nil || in.track.port == nil {
		in = &input{facts: *facts, track: f.host.track(facts)}
		in.builder, f.inputs[key] = series.NewBuilder(&in.facts), in
	}
	const longest = 24 * time.Hour
	in.resolution = min(time.Duration(max(intervalNs, facts.RefreshNs)), longest)
	// Of two recordings that run at once, the finer one counts.
	t := in.track
	if t.owner == nil || t.owner == f || t.owner.ended || in.resolution <= t.Resolution || lastNs-t.lastNs > int64(t.patience()) {
		t.owner, t.Resolution, t.lastNs = f, in.resolution, max(t.lastNs, lastNs)
		f.host.lastNs = max(f.host.lastNs, lastNs)
	}
	return in
}

func (h *host) track(facts *schema.Series) *track {
	p := h.ports[facts.Device]
	if p == nil {
		p = &port{Port: schema.Port{Device: facts.Device}}
		h.ports[facts.Device] = p
	}
	at, found := slices.BinarySearchFunc(p.tracks, facts.Counter, func(t *track, name string) int { return selector.CompareNames(t.Counter, name) })
	if !found {
		p.tracks = slices.Insert(p.tracks, at, &track{port: p, Series: query.Series{
			Host: h.name, Device: facts.Device, Counter: facts.Counter, Kind: cmp.Or(facts.Kind, schema.Counter),
			Unit: facts.Unit, Group: facts.Group, Simulated: facts.Source == schema.SourceSim,
		}})
	}
	return p.tracks[at]
}

// setPorts takes the latest facts of the ports that have inputs.
func (f *feed) setPorts(ports []schema.Port) {
	for _, facts := range ports {
		if p := f.host.ports[facts.Device]; p != nil {
			facts.BitsPerSecond = cmp.Or(f.store.options.LinkBitsPerSecond, facts.BitsPerSecond)
			link := series.Link{{BitsPerSecond: p.BitsPerSecond}}.With(series.Speed{BitsPerSecond: facts.BitsPerSecond, Down: facts.State == "DOWN"})
			p.Port = facts
			p.BitsPerSecond = link[len(link)-1].BitsPerSecond
		}
	}
}

// add takes a run, with a batch that it may use as it likes. Feeds of different hosts may run at once.
func (f *feed) add(in *input, run *series.Run, batch *series.Batch) {
	batch.Clear()
	in.builder.Add(run, batch)
	if in.track.owner == f && in.track.port != nil {
		in.track.add(batch, f.countFromNs, f.store.keepNs())
	}
}

// finish takes what the builders still hold, once the recording has ended.
func (f *feed) finish() {
	var batch series.Batch
	for _, in := range f.inputs {
		batch.Clear()
		if in.builder.Finish(&batch); in.track.owner == f && in.track.port != nil {
			in.track.add(&batch, f.countFromNs, f.store.keepNs())
		}
	}
	f.inputs = nil
}

// forget drops the inputs of tracks that are gone.
func (f *feed) forget() {
	maps.DeleteFunc(f.inputs, func(_ [2]string, in *input) bool { return in.track.port == nil })
}

// plan brings up to date all that follows from the recordings' descriptions.
func (s *store) plan(now time.Time) {
	for _, h := range s.hosts {
		h.clock.hear(h.lastNs, now)
		h.tidy(s.keepNs(), s.options.LinkBitsPerSecond)
	}
	if s.options.Diagnose {
		s.job.plan(s.hosts, now)
	}
}

// tidy forgets what has gone while the host went on, such as per-QP sets, and finds each port's bytes and link.
func (h *host) tidy(keepNs, linkBitsPerSecond int64) {
	h.events = slices.DeleteFunc(h.events, func(e schema.Event) bool { return e.TimeNs < h.lastNs-int64(Minute) })
	h.hasOwnBytes = false
	for device, p := range h.ports {
		p.tracks = slices.DeleteFunc(p.tracks, func(t *track) bool {
			if h.lastNs-t.lastNs > keepNs+int64(t.patience()) {
				t.port = nil
			}
			return t.port == nil
		})
		if len(p.tracks) == 0 {
			delete(h.ports, device)
		}
		p.tx, p.rx, p.linkBitsPerSecond = p.bytes("tx"), p.bytes("rx"), cmp.Or(linkBitsPerSecond, p.BitsPerSecond)
		if p.QPSet != nil && h.ports[p.QPSet.Port] != nil {
			p.linkBitsPerSecond = cmp.Or(h.ports[p.QPSet.Port].BitsPerSecond, p.linkBitsPerSecond)
		}
		h.hasOwnBytes = h.hasOwnBytes || isOwn(p.tx) || isOwn(p.rx)
	}
}

// bytes returns the track of a direction: the port's own before that of its interface.
func (p *port) bytes(direction string) (found *track) {
	for _, t := range p.tracks {
		if facts := (schema.Series{Counter: t.Counter}); facts.Direction() == direction && !isOwn(found) {
			found = t
		}
	}
	return found
}

func isOwn(t *track) bool { return t != nil && !strings.HasPrefix(t.Counter, catalog.NetdevPrefix) }

func (h *host) repeats(p *port) bool {
	return p.QPSet != nil || h.hasOwnBytes && !isOwn(p.tx) && !isOwn(p.rx)
}
