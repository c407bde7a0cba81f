package query

import (
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query/internal/axis"
)

// missedReads holds the times in which one series missed three or more reads in a row.
type missedReads struct{ spans axis.Axis }

func (m *missedReads) add(events []series.Event) {
	for _, e := range events {
		if e.Flags == series.Lapse || e.Flags == series.Gap {
			m.spans = append(m.spans, axis.Span{StartNs: e.StartNs, EndNs: e.EndNs})
		}
	}
}

// dominate reports whether they take at least half of a stretch of time.
func (m *missedReads) dominate(startNs, endNs int64) bool {
	var missedNs int64
	for s := range m.spans.Within(startNs, endNs) {
		missedNs += s.EndNs - s.StartNs
	}
	return 2*missedNs >= endNs-startNs
}

func (m *missedReads) forgetUntil(ns int64) { m.spans = m.spans[m.spans.Search(ns):] }
