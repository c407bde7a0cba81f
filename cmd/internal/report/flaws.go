package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
)

// findFlaws finds what the capture itself lacks.
func (r *report) findFlaws() {
	if problems := r.capture.Problems(); len(problems) > 0 {
		const most = 20
		f := &finding{Topic: "Unreadable", Title: "Part of the capture could not be read, and is left out"}
		for _, problem := range problems[:min(len(problems), most)] {
			f.Details = append(f.Details, shorten(problem.Error(), 1000))
		}
		if len(problems) > most {
			f.Details = append(f.Details, fmt.Sprintf("rdmarec info names %d more.", len(problems)-most))
		}
		r.flaws = append(r.flaws, f)
	}
	if gaps := r.gaps(); len(gaps) > 0 {
		r.flaws = append(r.flaws, &finding{Topic: "Gaps", Title: "The capture has gaps", Details: gaps})
	}
	for _, caveat := range []struct {
		note query.Note
		text string
	}{
		{query.NoteReset, "Counters were reset, so their totals may be too low: %s."},
		{query.NoteAboveLinkSpeed, "Rates above the link's speed are likely an effect of how the counter is updated, not traffic: %s."},
		{query.NoteOverlap, "Recordings overlap, and the shared time is counted once: %s."},
		{query.NoteAssumedKind, "Another program wrote these series, which are taken for 64-bit counters: %s."},
	} {
		if all := filter(seriesOf(r.ports, noted(caveat.note)), (*series).matters); len(all) > 0 {
			r.note(caveat.text, where(all))
		}
	}
}

func (r *report) gaps() (details []string) {
	add := func(format string, hosts []string) {
		if hosts = slices.Compact(hosts); len(hosts) > 0 {
			details = append(details, fmt.Sprintf(format, some(hosts, plain)))
		}
	}
	var gapped []string
	for _, s := range seriesOf(r.ports, noted(query.NoteGaps)) {
		gapped = append(gapped, s.Host)
	}
	add("Stretches without a sample, in which a burst would be flattened or lost, on %s.", gapped)
	if c := r.covered.Counts; c.Dropped+c.Failed > 0 || c.Missed > c.Deadlines/20 || len(gapped) > 0 && c.Missed > 0 {
		details = append(details, fmt.Sprintf("Of the recordings' %s deadlines: %s missed, %s dropped, %s failed.",
			text.Count(c.Deadlines), text.Count(c.Missed), text.Count(c.Dropped), text.Count(c.Failed)))
	}
	add("Files are missing from the middle of the recording on %s.", r.hostsWhere(func(recording query.Recording) bool {
		files := recording.Files
		return !recording.Foreign && len(files) > 0 && files[len(files)-1].Number-files[0].Number >= len(files)
	}))
	add("The recording has no proper end on %s: it still runs, was killed, or lacks its last file.", r.hostsWhere(func(recording query.Recording) bool {
		return !recording.Ended && !recording.Foreign
	}))
	add("The recording starts late or ends early, by over a tenth of the time shown, on %s.", r.shortHosts())
	return details
}

func (r *report) hostsWhere(applies func(query.Recording) bool) (hosts []string) {
	for _, recording := range filter(r.covered.Recordings, applies) {
		hosts = append(hosts, recording.Host)
	}
	return hosts
}

// shortHosts returns those that lack more at either end than the launch of a job explains.
func (r *report) shortHosts() (hosts []string) {
	slack := max(r.covered.End.Sub(r.covered.Start)/10, 5*time.Second)
	for _, own := range groupBy(r.covered.Recordings, func(recording query.Recording) string { return recording.Host }) {
		last := slices.MaxFunc(own, func(a, b query.Recording) int { return a.End.Compare(b.End) })
		if own[0].Start.Sub(r.covered.Start) > slack || r.covered.End.Sub(last.End) > slack {
			hosts = append(hosts, last.Host)
		}
	}
	return hosts
}
