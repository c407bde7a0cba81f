package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A finding is one of the diagnosis, with where the page shows it. Its exported methods serve the template.
type finding struct {
	*diagnose.Finding
	// Place is its index among the report's findings.
	Place int
	// JobName is set if it is about one of several jobs.
	JobName string

	ports []*port
	// counter is the one that shows it best, if any does.
	counter string
	// step is the index of the step that does in the job of that number, or -1. If inStep is set, it shows in the view of that step, and else in the ports.
	job, step int
	inStep    bool
}

func (f finding) Topic() string     { return capitalized(strings.ReplaceAll(string(f.Kind), "-", " ")) }
func (f finding) Cost() string      { return verdict.Cost(f.Finding) }
func (f finding) Summary() string   { return verdict.Summary(f.Finding) }
func (f finding) Details() []string { return verdict.Details(f.Finding) }

// Flaw reports whether it is about the capture, or about what could not be judged.
func (f finding) Flaw() bool { return !verdict.Accuses(f.Finding) }

// Names lists all that it is about, if the summary cannot.
func (f finding) Names() []string {
	if names := verdict.Names(f.Finding); len(names) > verdict.MostNamed {
		return names
	}
	return nil
}

// layOutFindings shows the first few findings of each kind, and folds the rest away.
func (r *report) layOutFindings() {
	first, rest := verdict.Foremost(r.diagnosis.Findings, 3)
	for _, f := range slices.Concat(first, rest) {
		r.findings = append(r.findings, r.layOut(f))
	}
	r.unfolded = len(first)
}

func (r *report) layOut(f *diagnose.Finding) finding {
	shown := finding{Finding: f, Place: len(r.findings), step: -1}
	if f.Job != nil && len(r.diagnosis.Loop.Jobs) > 1 {
		shown.JobName = fmt.Sprint("Job ", f.Job.Number)
	}
	if shown.Flaw() {
		return shown
	}
	shown.ports, shown.inStep = r.portsOf(f), f.Kind != diagnose.SlowLink
	for _, j := range r.jobs {
		if f.Job != nil && f.Job.Number == j.Number && f.Kind != diagnose.UnusedPort {
			shown.job, shown.step = j.Number, j.stepOf(f)
		}
	}
	if len(f.Counters) > 0 {
		shown.counter = f.Counters[0].Rows[0].Counter
	}
	for _, p := range shown.ports {
		// On old InfiniBand fabrics, saturation would flag them all.
		p.flagged = p.flagged || f.Kind != diagnose.Saturated
	}
	return shown
}

func (r *report) portsOf(f *diagnose.Finding) (ports []*port) {
	for _, name := range f.Ports {
		if p := r.portsByName[name]; p != nil {
			ports = append(ports, p)
		}
	}
	if len(f.Ports) > 0 {
		return ports
	}
	return lists.Filter(r.ports, func(p *port) bool {
		if len(f.Hosts) == 0 {
			return slices.Contains(f.Devices, p.Device)
		}
		return slices.Contains(f.Hosts, p.Host) && (len(f.Devices) == 0 || slices.Contains(f.Devices, p.Device))
	})
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func (r *report) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// noteCaveats says what a reader of the charts must know.
func (r *report) noteCaveats() {
	for _, caveat := range []struct {
		note query.Note
		text string
	}{
		{query.NoteReset, "Counters were reset, so their totals may be too low: %s."},
		{query.NoteAboveLinkSpeed, "Rates above the link's speed are likely an effect of how the counter is updated, not traffic: %s."},
		{query.NoteOverlap, "Recordings overlap, and the shared time is counted once: %s."},
		{query.NoteAssumedKind, "Another program wrote these series, which are taken for 64-bit counters: %s."},
	} {
		var rows []query.Row
		for _, p := range r.ports {
			for _, s := range p.series {
				if slices.Contains(s.Notes, caveat.note) && s.matters() {
					rows = append(rows, *s.Row)
				}
			}
		}
		if len(rows) > 0 {
			r.note(caveat.text, verdict.Some(lists.GroupBy(rows, func(r query.Row) string { return r.Counter }), verdict.Where))
		}
	}
}
