package drain

import (
	"slices"
	"sync"

	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// A Stream is how a stream stands.
type Stream struct {
	schema.Stream
	// Series is how many values a read stores.
	Series int
	// TimePerValue is set if each value has a time of its own, and DriverTime if that is the driver's.
	TimePerValue bool
	DriverTime   bool
	Ended        bool
}

// A stream outlasts its feeds. Its Counts cover those that have ended.
type stream struct {
	schema.Stream
	key    streamKey
	series int
	timing source.Timing
	ended  bool
	// isSet is set if the device is a per-QP set.
	isSet bool
}

type streamKey struct {
	device, source, key string
}

// A ledger holds what other goroutines tell the drain, and may ask of it. Its
// lock is never held while the writer works.
type ledger struct {
	added chan struct{}

	mu      sync.Mutex
	streams []*stream
	nextID  int
	byKey   map[streamKey]*stream
	feeds   []*feed
	ports   map[string]schema.Port
	events  []schema.Event
	totals  Traffic
}

func newLedger() ledger {
	return ledger{added: make(chan struct{}, 1), byKey: map[streamKey]*stream{}, ports: map[string]schema.Port{}}
}

// Announce gives a planned stream its ID, before it has a sampler.
func (l *ledger) Announce(port schema.Port, planned *plan.Stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.announce(port.Device, planned).isSet = port.QPSet != nil
	l.ports[port.Device] = port
}

// AnnounceSignals is Announce for a device that is no port.
func (l *ledger) AnnounceSignals(device string, planned *plan.Stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.announce(device, planned)
}

func (l *ledger) announce(device string, planned *plan.Stream) *stream {
	key := streamKey{device, planned.Source, planned.Key}
	s := l.byKey[key]
	if s == nil {
		s = l.newStream(key)
	}
	s.IntervalNs, s.UsualReadNs = int64(planned.Interval), int64(planned.ReadTime)
	s.series, s.timing = len(planned.Outputs), planned.Timing
	return s
}

func (l *ledger) newStream(key streamKey) *stream {
	s := &stream{Stream: schema.Stream{ID: l.nextID, Device: key.device, Source: key.source}, key: key}
	l.streams, l.byKey[key] = append(l.streams, s), s
	l.nextID++
	return s
}

// Add takes the ring of an announced stream. Any earlier sampler of that device
// must have been finished.
func (l *ledger) Add(device string, planned *plan.Stream, s *sampler.Sampler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.feeds = append(l.feeds, &feed{stream: l.byKey[streamKey{device, planned.Source, planned.Key}], plan: planned, sampler: s})
	select {
	case l.added <- struct{}{}:
	default:
	}
}

// SetPort replaces a port's facts.
func (l *ledger) SetPort(port schema.Port) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ports[port.Device] = port
}

// Note adds an event to the next commit.
func (l *ledger) Note(event schema.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event)
}

// Status returns every stream so far, counting the reads still in the rings.
func (l *ledger) Status() ([]Stream, Traffic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	streams := make([]Stream, len(l.streams))
	place := make(map[*stream]int, len(l.streams))
	for i, s := range l.streams {
		streams[i], place[s] = Stream{s.Stream, s.series, s.timing != source.PerRead, s.timing == source.ByDriver, s.ended}, i
	}
	for _, f := range l.feeds {
		counts, final := f.sampler.Counts()
		s := &streams[place[f.stream]]
		s.Counts, s.IntervalNs, s.Ended = s.Add(counts), int64(f.sampler.Interval()), final
	}
	return streams, l.totals
}

func (l *ledger) liveFeeds() []*feed {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.feeds)
}

// settle returns the progress of feeds that have just been drained, and strikes
// out those that have ended.
func (l *ledger) settle(feeds []*feed, traffic Traffic) schema.Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	progress := schema.Progress{Events: l.events}
	l.events, l.totals = nil, traffic
	places, hasPort := make(map[*stream]int, len(feeds)), map[string]bool{}
	for _, f := range feeds {
		if since, wasRead := f.pace.commit(); wasRead {
			f.stream.IntervalNs, f.stream.UsualReadNs = since.IntervalNs, since.UsualReadNs
		}
		current := f.stream.Stream
		current.Counts = current.Add(f.counts)
		if f.ended {
			f.stream.Counts, f.stream.ended = current.Counts, true
			l.feeds = slices.DeleteFunc(l.feeds, func(other *feed) bool { return other == f })
		}
		if place, listed := places[f.stream]; listed { // the device was opened anew
			progress.Streams[place] = current
		} else {
			places[f.stream], progress.Streams = len(progress.Streams), append(progress.Streams, current)
		}
		if current.Source != schema.SourceHost && !hasPort[current.Device] {
			hasPort[current.Device] = true
			progress.Ports = append(progress.Ports, l.ports[current.Device])
		}
	}
	for _, f := range feeds {
		if f.ended {
			l.retire(f.stream)
		}
	}
	return progress
}

// retire adds the counts of a per-QP set's stream to those of its port's earlier
// sets, and forgets it: over days, sets come and go without bound.
func (l *ledger) retire(s *stream) {
	set := l.ports[s.Device].QPSet
	if set == nil {
		return
	}
	key := streamKey{device: set.Port + "/sets", source: s.Source}
	sum := l.byKey[key]
	if sum == nil {
		sum = l.newStream(key)
	}
	sum.Counts, sum.IntervalNs, sum.ended = sum.Add(s.Counts), s.IntervalNs, true
	delete(l.byKey, s.key)
	l.streams = slices.DeleteFunc(l.streams, func(other *stream) bool { return other == s })
	if !slices.ContainsFunc(l.streams, func(other *stream) bool { return other.Device == s.Device }) {
		delete(l.ports, s.Device)
	}
}
