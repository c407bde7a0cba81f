package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// diagnose adds the findings about the last minute to a view, unless no host is live.
func (w *viewer) diagnose(ctx context.Context, v *View) {
	var fresh Freshness
	ports := 0
	for _, h := range v.Hosts {
		if fresh.extend(h.Freshness); !h.Stale(v.Time) {
			ports += len(h.Ports)
		}
	}
	if fresh.Stale(v.Time) {
		w.diagnosis = nil
		return
	}
	if w.diagnosis == nil || !v.Time.Before(w.due) {
		end := w.reached(v.Time)
		found, err := diagnose.Diagnose(ctx, w.tail.Recent(), query.Selection{From: end.Add(-Minute), To: end})
		if errors.Is(err, query.ErrNoSamples) { // no counter of bytes, congestion or errors is selected
			found = &diagnose.Diagnosis{Loop: &diagnose.Loop{Absence: diagnose.NoBytes}}
		} else if err != nil {
			v.Problems = append(v.Problems, err)
			return
		}
		w.diagnosis, w.due = found, v.Time.Add(diagnoseEvery(ports))
	}
	// Gaps show as stale rows.
	findings := lists.Filter(w.diagnosis.Findings, func(f diagnose.Finding) bool { return f.Kind != diagnose.Gaps })
	v.Diagnosis = &Diagnosis{fresh, w.diagnosis.Loop, findings}
}

// diagnoseEvery keeps the diagnosis, which reads the whole minute, to a small share of a core.
func diagnoseEvery(ports int) time.Duration {
	switch {
	case ports <= 32:
		return 2 * time.Second
	case ports <= 256:
		return 4 * time.Second
	}
	return 8 * time.Second
}

// reached returns the time up to which all live hosts have samples, by their own clocks.
// One whose files are merely late would otherwise look silent.
func (w *viewer) reached(now time.Time) time.Time {
	var ends []time.Time
	for h, known := range w.hosts {
		if !known.view.Stale(now) {
			ends = append(ends, h.Last)
		}
	}
	// A host whose clock is far behind the others' must not hold them back.
	slices.SortFunc(ends, time.Time.Compare)
	at, _ := slices.BinarySearchFunc(ends, ends[len(ends)/2].Add(-query.Patience), time.Time.Compare)
	return ends[at]
}
