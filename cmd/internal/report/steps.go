package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

const (
	mostBars = 20_000
	// A step is drawn in up to mostColumns columns for each host, and all steps together in about mostStepCells.
	mostColumns, mostStepCells = 400, 500_000
)

// stepsData is the job's loop. page/data.js has the same types.
type stepsData struct {
	Hosts   []string `json:"hosts"`
	Flagged []bool   `json:"flagged"`
	Count   int      `json:"count"`
	Median  float64  `json:"median"`
	// Bars has every step or, of very many, one of each few: the slowest, unless another is drawn in detail.
	Bars []*barData `json:"bars"`
	// First is the number of the step to start with.
	First int `json:"first"`
	// Shifted is set if any host's row is moved by the offset of its clock.
	Shifted bool `json:"shifted"`
}

type barData struct {
	Number  int     `json:"number"`
	Start   float64 `json:"start"`
	Length  float64 `json:"length"`
	Network float64 `json:"network"`
	// Last is the place of the host that joined last, or -1. Joined counts from the step's start.
	Last   int     `json:"last"`
	Wait   float64 `json:"wait"`
	Joined float64 `json:"joined"`
	// Rows has what each host sent, in equal columns of the step's time, if it is drawn in detail.
	Rows [][]code `json:"rows,omitempty"`
}

// job returns the job whose steps are drawn: the one with the costliest finding, or else the most steps.
func (r *report) job() *diagnose.Job {
	loop := r.diagnosis.Loop
	for _, f := range loop.Findings {
		if j := loop.Jobs[f.Job.Number-1]; len(j.Steps) > 0 {
			return j
		}
	}
	return slices.MaxFunc(append([]*diagnose.Job{{}}, loop.Jobs...), func(a, b *diagnose.Job) int { return len(a.Steps) - len(b.Steps) })
}

// stepOf returns the index of the step that shows a finding best, or -1.
func (r *report) stepOf(f *diagnose.Finding) int {
	if f.Job == nil || f.Kind == diagnose.Hang || f.Job.Number != r.job().Number {
		return -1
	}
	within := r.stepsByLength(func(s diagnose.Step) bool {
		return s.End.After(f.Start) && s.Start.Before(f.End) && (f.Kind != diagnose.LateHost || len(f.Hosts) > 1 || slices.Contains(f.Hosts, s.LastHost))
	})
	switch {
	case len(within) == 0:
		return -1
	case f.Kind == diagnose.Stall:
		return within[0]
	}
	return within[len(within)/2]
}

// stepsByLength returns the indexes of some steps, the slowest first.
func (r *report) stepsByLength(keep func(diagnose.Step) bool) (indexes []int) {
	steps := r.job().Steps
	for i, s := range steps {
		if keep(s) {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(steps[b].Length(), steps[a].Length()) })
	return indexes
}

// readSteps lays out the loop, and reads what each host sent in the steps that matter most.
func (r *report) readSteps(ctx context.Context) error {
	loop, job := r.diagnosis.Loop, r.job()
	if len(job.Steps) == 0 {
		return nil
	}
	detailed := r.stepsToDetail()
	rows, err := r.readSending(ctx, slices.Sorted(slices.Values(detailed)))
	if err != nil {
		return err
	}
	r.steps = &stepsData{Count: len(job.Steps), Median: job.StepTime(50).Seconds(), First: detailed[0] + 1}
	blamed, places := map[string]bool{}, map[string]int{"": -1}
	for _, f := range loop.FindingsOf(job) {
		for _, host := range f.Hosts {
			blamed[host] = blamed[host] || f.Kind != diagnose.Clock && f.Kind != diagnose.NoVerdict
		}
	}
	for i, h := range job.Hosts {
		places[h.Name] = i
		r.steps.Hosts, r.steps.Flagged = append(r.steps.Hosts, verdict.Name(h.Name)), append(r.steps.Flagged, blamed[h.Name])
		r.steps.Shifted = r.steps.Shifted || h.ClockOffset.Abs() >= loop.Resolution
	}
	add := func(i int) {
		s := job.Steps[i]
		bar := &barData{Number: i + 1, Start: r.offset(s.Start), Length: s.Length().Seconds(), Network: s.Network.Seconds(), Last: places[s.LastHost], Rows: rows[i]}
		if bar.Last >= 0 {
			bar.Wait, bar.Joined = s.Wait.Seconds(), s.Joined.Sub(s.Start).Seconds()
		}
		r.steps.Bars = append(r.steps.Bars, bar)
	}
	for first, few := 0, (len(job.Steps)-1)/mostBars+1; first < len(job.Steps); first += few {
		slowest := first
		for i := first; i < min(first+few, len(job.Steps)); i++ {
			if job.Steps[i].Length() > job.Steps[slowest].Length() {
				slowest = i
			}
		}
		for i := first; i < first+few; i++ {
			if i == slowest || rows[i] != nil {
				add(i)
			}
		}
	}
	return nil
}

// stepsToDetail returns all steps if they fit, and else those of the findings, a usual
// one and the slowest. The one to start with comes first.
func (r *report) stepsToDetail() (indexes []int) {
	const fewest, mostApart = 3, 20
	loop, job := r.diagnosis.Loop, r.job()
	all := r.stepsByLength(func(diagnose.Step) bool { return true })
	columns := min(int(job.StepTime(50)/loop.Resolution)+1, mostColumns)
	room := max(mostStepCells/(len(job.Hosts)*columns), fewest)
	if room < len(all) {
		room = min(room, mostApart) // as each takes a read of its own
	}
	for _, f := range r.findings {
		if f.step >= 0 {
			indexes = append(indexes, f.step)
		}
	}
	indexes = lists.Distinct(slices.Concat(indexes, []int{all[len(all)/2]}, all), func(i int) int { return i })
	return indexes[:min(len(indexes), room)]
}

// readSending returns the rows of some steps, whose indexes must rise.
func (r *report) readSending(ctx context.Context, indexes []int) (map[int][][]code, error) {
	loop, job := r.diagnosis.Loop, r.job()
	rows := map[int][][]code{}
	for len(indexes) > 0 {
		n := 1
		for n < len(indexes) && indexes[n] == indexes[n-1]+1 {
			n++
		}
		sent, err := loop.Sending(ctx, r.capture, job.Steps[indexes[0]:][:n], mostColumns)
		if err != nil {
			return nil, err
		}
		for i, hosts := range sent {
			rows[indexes[i]] = lists.Map(hosts, func(rates []float64) []code {
				return lists.Map(rates, func(rate float64) code { return encode(8 * rate) })
			})
		}
		indexes = indexes[n:]
	}
	return rows, nil
}
