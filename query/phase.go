package query

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/schema"
)

// A Phase is the time from a mark to the next. That before the first mark has no name.
type Phase struct {
	Name       string
	Start, End time.Time
}

// Marks returns the marks in time order.
func (c *Capture) Marks() []schema.Mark { return slices.Clone(c.snapshot().Marks) }

// Results returns the rows that wrapped benchmarks printed, in time order. A row
// that several ranks printed is there once.
func (c *Capture) Results() []schema.Result { return slices.Clone(c.snapshot().Results) }

// Phases returns the phases between the first sample and the last, in time order. A name may recur.
func (c *Capture) Phases() []Phase {
	start, end := c.Span()
	if start.IsZero() {
		return nil
	}
	var within []Phase
	all := newPhases(c.snapshot().Marks)
	for s := range all.axis.Within(start.UnixNano(), end.UnixNano()) {
		within = append(within, Phase{all.names[s.Slot], time.Unix(0, s.StartNs), time.Unix(0, s.EndNs)})
	}
	return within
}

// phases tile all time. A span's slot is the index of its name.
type phases struct {
	axis  axis.Axis
	names []string
}

func newPhases(marks []schema.Mark) phases {
	p := phases{axis.Axis{{EndNs: axis.MaxNs}}, []string{""}}
	slots := map[string]int{"": 0}
	for i, mark := range marks {
		if mark.TimeNs >= axis.MaxNs || i+1 < len(marks) && marks[i+1].TimeNs <= max(mark.TimeNs, 0) {
			continue // it lasts no time
		}
		slot, known := slots[mark.Name]
		if !known {
			slot = len(p.names)
			slots[mark.Name], p.names = slot, append(p.names, mark.Name)
		}
		switch last := &p.axis[len(p.axis)-1]; {
		case mark.TimeNs <= 0:
			last.Slot = slot
		case last.Slot != slot:
			last.EndNs = mark.TimeNs
			p.axis = append(p.axis, axis.Span{StartNs: mark.TimeNs, EndNs: axis.MaxNs, Slot: slot})
		}
	}
	return p
}

// during returns the name of the phase in the middle of a stretch of time.
func (p phases) during(startNs, endNs int64) string {
	return p.names[p.axis[p.axis.Search(startNs+(endNs-startNs)/2)].Slot]
}
