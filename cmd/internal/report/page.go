package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/version"
)

//go:embed page
var files embed.FS

// scripts are modules, each after those that it imports.
var scripts = []string{
	"format.js", "data.js", "canvas.js", "address.js", "view.js", "hosts.js", "axis.js", "lane.js", "heatmap.js", "spread.js", "charts.js",
	"step.js", "steps.js", "sweep.js", "main.js",
}

// page is what page/page.html shows.
type page struct {
	Policy string
	Style  template.CSS
	Script template.JS

	Title, Headline, Selection, Version string
	// Simulated is the label for simulated data, if there is any.
	Simulated string

	Findings, Folded []finding
	Checks           []verdict.Check
	Sweeps           []*sweepData
	// Thinned is set if only some of a job's steps are drawn.
	HasSteps, SeveralJobs, Thinned bool

	Notes      []string
	Bursts     *table
	BurstCount string
	Tables     []*table

	// Data and Codes are base 64, which HTML need not escape.
	Data, Codes template.HTML
}

func (r *report) write(w io.Writer) error {
	layout, err := template.New("page").Funcs(template.FuncMap{"capitalized": capitalized}).Parse(asset("page.html"))
	if err != nil {
		return err
	}
	described, codes, err := r.pack(mostDataBytes)
	if err != nil {
		return err
	}
	p := r.page()
	p.Data, p.Codes = template.HTML(described), template.HTML(codes)
	style, script := asset("style.css"), bundle()
	p.Style, p.Script = template.CSS(style), template.JS(script)
	// The one image is an empty icon, without which a browser asks a server for one.
	p.Policy = fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; base-uri 'none'; form-action 'none'", hash(script), hash(style))
	return layout.Execute(w, p)
}

func (r *report) page() page {
	if phases := len(r.namedPhases()); phases > mostPhases {
		r.note("The charts leave out the phases, as there are %s. Choose a part with --from and --to.", text.Count(int64(phases)))
	}
	p := page{
		Title: text.Shorten(show.Subject(r.covered), 250), Headline: show.Extent(r.covered),
		Selection: r.describeSelection(), Version: version.String(), Notes: r.notes, Sweeps: r.sweeps,
		Findings: r.findings[:r.unfolded], Folded: r.findings[r.unfolded:], Checks: verdict.Checks(r.diagnosis),
		Tables: []*table{r.recordingTable(), r.portTable(), r.phaseTable(), r.eventTable()},
	}
	if r.covered.Simulated {
		p.Simulated = "Simulated data"
		if slices.ContainsFunc(r.ports, func(p *port) bool { return !p.Simulated() }) {
			p.Simulated = "Partly simulated data"
		}
	}
	p.HasSteps, p.SeveralJobs = len(r.jobs) > 0, len(r.diagnosis.Loop.Jobs) > 1
	p.Thinned = slices.ContainsFunc(r.jobData, func(j *jobData) bool { return len(j.Bars) < j.Count })
	if r.bursts.searched {
		p.Bursts, p.BurstCount = r.burstTable(), text.Counted(r.bursts.count, "burst")
	}
	return p
}

// describeSelection returns the flags that would select the same.
func (r *report) describeSelection() string {
	var flags []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			flags = append(flags, flag, value)
		}
	}
	s := r.selection
	add("--host", s.Hosts...)
	add("--device", s.Devices...)
	add("--counter", s.Counters...)
	add("--label", s.Labels...)
	if !s.From.IsZero() {
		add("--from", r.since(r.covered.Start))
	}
	if !s.To.IsZero() {
		add("--to", r.since(r.covered.End))
	}
	if s.Phase != "" {
		add("--phase", s.Phase)
	}
	if r.shape.Step > 0 {
		add("--step", r.shape.Step.String())
	}
	return words(flags)
}

// bundle joins the scripts into one module.
func bundle() string {
	var all strings.Builder
	for _, name := range scripts {
		all.WriteString(asset(name))
	}
	return regexp.MustCompile(`(?m)^import .*\n`).ReplaceAllString(all.String(), "")
}

// asset returns a file with the line ends over which a browser takes its hash.
func asset(name string) string {
	content, err := files.ReadFile("page/" + name)
	if err != nil {
		panic(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func hash(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
