package capture

import (
	"cmp"
	"iter"
	"reflect"
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/schema"
)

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

// Changes starts with the facts at the end of the file before the range.
func (r *recording) Changes(fromNs, toNs int64) iter.Seq[samples.Change] {
	return func(yield func(samples.Change) bool) {
		if r.ahead != nil {
			r.ahead.readChanges(fromNs, toNs)
		}
		first := slices.IndexFunc(r.files, func(f *file) bool { return f.LastNs >= fromNs })
		if first > 0 && !yield(r.files[first-1].source.lastFacts()) {
			return
		}
		for i := first; i >= 0 && i < len(r.files) && (i == 0 || r.files[i].FirstNs < toNs); i++ {
			if i > 0 && r.files[i].Rows == 0 {
				continue // it has no time
			}
			for n, c := range r.files[i].source.changes() {
				if i == 0 && n == 0 {
					c.StartNs = 0 // a driver's time may lie before the first tick
				}
				if c.StartNs < toNs && !yield(c.Facts) {
					return
				}
			}
		}
	}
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
	r, err := capfile.OpenFile(s.file)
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
		} else {
			prefetch(s.file, groups[h.commitsRead].Offset(), historyAheadBytes)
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
