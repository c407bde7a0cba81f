package capture

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// Facts are those of a recording in a range of time.
type Facts struct {
	// Ports are as they stood at the end of the range.
	Ports []schema.Port
	// Links has each device's speeds, at least through the range.
	Links map[string]series.Link
	// Intervals has each stream's sampling interval, by its ID.
	Intervals map[int]Interval
}

// An Interval is the longest time between reads that a stream aimed for.
type Interval struct {
	Ns int64
	// Down is set if its port was down throughout. Otherwise, the slow pace of a port that is down does not count.
	Down bool
}

// A change is the ports and paces that one commit has changed.
type change struct {
	capfile.Facts
	commit int
}

// A history holds the changes in a file's first commits.
type history struct {
	changes     []change
	commitsRead int
	intervals   map[int]int64
}

// During returns the facts from fromNs up to toNs.
func (r *Recording) During(fromNs, toNs int64) Facts {
	f := Facts{Links: map[string]series.Link{}, Intervals: map[int]Interval{}}
	var tally capfile.Tally
	apply := func(c capfile.Facts) {
		down := map[string]bool{}
		for _, port := range c.Ports {
			speed := series.Speed{FromNs: c.StartNs, BitsPerSecond: port.BitsPerSecond, Down: port.State == "DOWN"}
			// A change is noticed late. Traffic may use a higher speed before then, and a lower one no sooner.
			if was := f.Links[port.Device].At(math.MaxInt64); was.BitsPerSecond > 0 && !was.Down && (speed.Down || speed.BitsPerSecond <= was.BitsPerSecond) {
				for _, event := range c.Events {
					if event.Kind == schema.PortChanged && event.Device == port.Device {
						speed.FromNs = max(c.StartNs, event.TimeNs)
					}
				}
			}
			if down[port.Device] = speed.Down; speed.FromNs < toNs {
				f.Ports, f.Links[port.Device] = tally.AddPorts(f.Ports, []schema.Port{port}), f.Links[port.Device].With(speed)
			}
		}
		for _, stream := range c.Streams {
			next := Interval{stream.IntervalNs, down[stream.Device] || f.Links[stream.Device].At(math.MaxInt64).Down}
			was, known := f.Intervals[stream.ID]
			if !known || c.StartNs <= fromNs || was.Down && !next.Down || was.Down == next.Down && next.Ns > was.Ns {
				f.Intervals[stream.ID] = next
			}
		}
	}
	if r.Foreign {
		apply(capfile.Facts{Ports: r.Ports})
		return f
	}
	first := slices.IndexFunc(r.Files, func(file *File) bool { return file.LastNs >= fromNs })
	if first > 0 {
		apply(r.Files[first-1].source.lastFacts())
	}
	for i := first; i >= 0 && i < len(r.Files) && (i == 0 || r.Files[i].FirstNs < toNs); i++ {
		if i > 0 && r.Files[i].Rows == 0 {
			continue // it has no time
		}
		for n, c := range r.Files[i].source.changes() {
			if i == 0 && n == 0 {
				c.StartNs = 0 // a driver's time may lie before the first tick
			}
			if c.StartNs < toNs {
				apply(c.Facts)
			}
		}
	}
	return f
}

func (s *source) lastFacts() capfile.Facts {
	return capfile.Facts{Ports: s.Ports, Streams: s.Streams, StartNs: s.FirstNs}
}

// changes reads the frames that it has not seen yet. If it cannot, the footer's
// facts stand for the whole file: verifying names the damage.
func (s *source) changes() []change {
	m := s.memo
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.commitsRead < s.commits && (s.commits == 1 && len(s.Events) == 0 || s.readHistory(&m.history) != nil) {
		return []change{{Facts: s.lastFacts()}}
	}
	end, _ := slices.BinarySearchFunc(m.changes, s.commits, func(c change, commit int) int { return c.commit - commit })
	return m.changes[:end]
}

func (s *source) readHistory(h *history) error {
	r, err := open(s.path)
	if err != nil {
		return err
	}
	defer r.Close()
	groups := s.groups
	if groups == nil {
		if groups, err = r.Groups(); err != nil {
			return err
		}
	}
	decoder := decoders.Get().(*capfile.Decoder)
	defer decoders.Put(decoder)
	for ; h.commitsRead < min(len(groups), s.commits); h.commitsRead++ {
		if _, err := decoder.Seek(r, groups[h.commitsRead], len(s.Series)); err != nil {
			return err
		}
		facts, err := decoder.Facts()
		if err != nil {
			return err
		}
		for i := h.commitsRead; facts.StartNs == 0 && i >= 0; i-- {
			facts.StartNs = groups[i].LastNs
		}
		facts.StartNs = cmp.Or(facts.StartNs, s.FirstNs)
		steady := h.commitsRead == 0 && s.isSteady(facts)
		if h.add(facts); steady {
			h.commitsRead = s.commits - 1
		}
	}
	return nil
}

// isSteady spares a pass over a long file that ends as it began, and has no
// event: the recorder notes one for every change.
func (s *source) isSteady(first capfile.Facts) bool {
	const longCommits = 32
	return s.commits > longCommits && len(s.Events) == 0 && (len(s.Ports) == 0 || reflect.DeepEqual(first.Ports, s.Ports)) &&
		slices.EqualFunc(first.Streams, s.Streams, func(a, b schema.Stream) bool { return a.ID == b.ID && a.IntervalNs == b.IntervalNs })
}

func (h *history) add(facts capfile.Facts) {
	if h.intervals == nil {
		h.intervals = map[int]int64{}
	}
	facts.Streams = slices.DeleteFunc(facts.Streams, func(stream schema.Stream) bool {
		same := h.intervals[stream.ID] == stream.IntervalNs
		h.intervals[stream.ID] = stream.IntervalNs
		return same && !slices.ContainsFunc(facts.Ports, func(p schema.Port) bool { return p.Device == stream.Device })
	})
	if len(facts.Ports)+len(facts.Streams) > 0 {
		h.changes = append(h.changes, change{facts, h.commitsRead})
	}
}
