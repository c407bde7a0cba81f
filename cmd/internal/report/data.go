package report

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// mostDataBytes leaves room for the rest of the page under 10 MB.
	mostDataBytes = 8_000_000
	mostPhases    = 20_000
)

// data is what the script draws. page/data.js has the same types.
type data struct {
	// Times are in seconds since the origin.
	Start float64 `json:"start"`
	End   float64 `json:"end"`
	// LocalOriginMs is the origin on the clocks of Zone, as if that were UTC.
	LocalOriginMs float64 `json:"localOriginMs"`
	Zone          string  `json:"zone"`

	Grid     *gridData     `json:"grid"`
	Phases   []phaseData   `json:"phases"`
	Ports    []portData    `json:"ports"`
	Findings []findingData `json:"findings"`
	Jobs     []*jobData    `json:"jobs"`
	Sweeps   []*sweepData  `json:"sweeps"`
	// StepSeconds is the length of the windows over which rates are taken, or 0.
	StepSeconds float64 `json:"stepSeconds"`
	// Featured are the places of the ports to start with.
	Featured []int `json:"featured"`
	// Counter is the one that the heat map starts with.
	Counter        string `json:"counter"`
	CurvePerDecade int    `json:"curvePerDecade"`
}

type gridData struct {
	Start float64 `json:"start"`
	Width float64 `json:"width"`
	Count int     `json:"count"`
}

type phaseData struct {
	Name  string  `json:"name"`
	Start float64 `json:"start"`
	End   float64 `json:"end"`
}

type findingData struct {
	Topic   string `json:"topic"`
	Ports   []int  `json:"ports"`
	Counter string `json:"counter"`
	// Step is the number of a step of that Job, or 0.
	Job    int  `json:"job"`
	Step   int  `json:"step"`
	InStep bool `json:"inStep"`
}

type portData struct {
	Host          string     `json:"host"`
	Device        string     `json:"device"`
	BitsPerSecond int64      `json:"bitsPerSecond"`
	Simulated     bool       `json:"simulated"`
	Flagged       bool       `json:"flagged"`
	Lines         []lineData `json:"lines"`
	// Still names the congestion and error counters that stood still here, and are drawn elsewhere.
	Still []string `json:"still"`
	// Remarks speak of the counters that have nothing to draw.
	Remarks []string `json:"remarks"`
}

type lineData struct {
	Counter string `json:"counter"`
	Lane    string `json:"lane"`
	Unit    string `json:"unit"`
	// Index is its place among the lines of the grid.
	Index     int        `json:"index"`
	Stretches []*stretch `json:"stretches,omitempty"`
	// Uncertain has the places of the grid's windows in which reads were missed.
	Uncertain []int  `json:"uncertain,omitempty"`
	Curve     []code `json:"curve,omitempty"`
	// Summary has the total, mean, p50, p99 and maximum, as query prints them.
	Summary [5]string `json:"summary"`
}

// A curve has the rates that were exceeded for all of the time, a tenth of it, a hundredth and so on, with points between.
const curveDecades, curvePerDecade = 8, 24

// percentiles returns 50 and 99, and then those of a curve.
func percentiles() []float64 {
	all := []float64{50, 99}
	for i := range curveDecades*curvePerDecade + 1 {
		all = append(all, 100-100*math.Pow(10, -float64(i)/curvePerDecade))
	}
	return all
}

// pack returns the data as JSON and the grid's codes, each compressed and in
// base 64. It coarsens the grid until they fit.
func (r *report) pack(mostBytes int) (described, codes string, err error) {
	for {
		described = compress(func(w *gzip.Writer) { err = json.NewEncoder(w).Encode(r.data()) })
		codes = compress(func(w *gzip.Writer) {
			var buffer []byte
			for _, l := range r.lines {
				buffer = l.appendCodes(buffer[:0])
				_, _ = w.Write(buffer) // to memory
			}
		})
		if err != nil || r.grid == nil || r.grid.count == 1 || len(described)+len(codes) <= mostBytes {
			return described, codes, err
		}
		r.grid.coarsen()
	}
}

func compress(write func(*gzip.Writer)) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	write(w)
	w.Close()
	return base64.StdEncoding.EncodeToString(out.Bytes())
}

func (r *report) data() data {
	_, zoneSeconds := r.origin.Local().Zone()
	d := data{
		Start: r.offset(r.covered.Start), End: r.offset(r.covered.End),
		LocalOriginMs: float64(r.origin.UnixMicro())/1000 + float64(zoneSeconds)*1000, Zone: when.Zone(r.origin),
		Phases: []phaseData{}, Findings: []findingData{}, Jobs: r.jobData, Sweeps: r.sweeps, StepSeconds: r.shape.Step.Seconds(), Featured: r.featured(), CurvePerDecade: curvePerDecade,
	}
	if g := r.grid; g != nil {
		d.Grid = &gridData{r.offset(g.start), g.width.Seconds(), g.count}
	}
	if phases := r.namedPhases(); len(phases) <= mostPhases {
		for _, p := range phases {
			d.Phases = append(d.Phases, phaseData{text.Shorten(p.Name, 60), r.offset(p.Start), r.offset(p.End)})
		}
	}
	for _, f := range r.findings {
		places := append([]int{}, lists.Map(f.ports, func(p *port) int { return p.place })...)
		d.Findings = append(d.Findings, findingData{strings.ToLower(f.Topic()), places, verdict.Name(f.counter), f.job, f.step + 1, f.inStep})
		d.Counter = cmp.Or(d.Counter, verdict.Name(f.counter))
	}
	indexes, drawn := map[*line]int{}, map[string]bool{}
	for i, l := range r.lines {
		indexes[l], drawn[l.Counter] = i, true
	}
	for _, p := range r.ports {
		described := portData{verdict.Name(p.Host), verdict.Name(p.Device), p.linkSpeed(), p.Simulated(), p.flagged, []lineData{}, []string{}, p.remarks()}
		for _, l := range p.lines {
			described.Lines = append(described.Lines, l.data(indexes[l]))
		}
		for _, s := range p.series {
			if s.IsTrouble() && s.Idle() && drawn[s.Counter] {
				described.Still = append(described.Still, verdict.Name(s.Counter))
			}
		}
		d.Ports = append(d.Ports, described)
	}
	return d
}

// featured returns the places of some flagged ports. The findings take turns, so that none crowds out another.
func (r *report) featured() []int {
	const most = 8
	places := []int{}
	for turn := range most {
		for _, f := range r.findings {
			if turn < len(f.ports) && f.ports[turn].flagged && len(places) < most && !slices.Contains(places, f.ports[turn].place) {
				places = append(places, f.ports[turn].place)
			}
		}
	}
	return places
}

// namedPhases returns those that the report covers, cut to its span.
func (r *report) namedPhases() (phases []query.Phase) {
	sizes := r.sizeLabels()
	for _, p := range r.phases {
		label := cmp.Or(sizes[schema.Mark{TimeNs: p.Start.UnixNano(), Name: p.Name}], p.Name)
		p.Start, p.End = r.clamp(p.Start), r.clamp(p.End)
		if p.Name != "" && p.Start.Before(p.End) && (r.selection.Phase == "" || p.Name == r.selection.Phase) {
			p.Name = label
			phases = append(phases, p)
		}
	}
	return phases
}

func (l *line) data(index int) lineData {
	unit, factor := l.display()
	d := lineData{Counter: verdict.Name(l.Counter), Lane: l.lane(), Unit: unit, Index: index, Stretches: l.stretches}
	for i, c := range l.cells {
		if c.missed > c.seconds/2 {
			d.Uncertain = append(d.Uncertain, i)
		}
	}
	d.Summary[0] = show.Delta(l.Unit, l.Delta)
	for i, rate := range []float64{l.Mean, l.Percentiles[0], l.Percentiles[1], l.Max} {
		d.Summary[i+1] = show.Rate(&l.Series, rate)
	}
	if l.Seconds > 0 && (!l.IsTrouble() || l.Named) {
		// A share of time that is less than one sample's says nothing more.
		decades := min(max(int(math.Ceil(math.Log10(float64(l.Samples+1)))), 1), curveDecades)
		for _, rate := range l.Percentiles[2:][:decades*curvePerDecade+1] {
			d.Curve = append(d.Curve, encode(rate*factor))
		}
	}
	return d
}
