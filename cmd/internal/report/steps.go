package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// The jobs share mostBars and mostStepCells. A step is drawn in up to mostColumns cells for each row.
const mostBars, mostColumns, mostStepCells = 20_000, 400, 500_000

type barData struct {
	Number  int     `json:"number"`
	Start   float64 `json:"start"`
	Length  float64 `json:"length"`
	Network float64 `json:"network"`
	// Unfinished is set for the start of a step that never ended.
	Unfinished bool `json:"unfinished,omitempty"`
	// Last is the place of a row of the host that joined last, or -1. Joined counts from the step's start.
	Last   int     `json:"last"`
	Wait   float64 `json:"wait"`
	Joined float64 `json:"joined"`
	// Blamed is how long it waited for a host that a finding names.
	Blamed float64 `json:"blamed"`

	// The rest is set if it is drawn in detail. Rows has what each row sent, in equal columns of the step's time.
	Rows   [][]code    `json:"rows,omitempty"`
	Delays []delayData `json:"delays,omitempty"`
	Signal *signalData `json:"signal,omitempty"`
}

// stepOf returns the index of the step that shows a finding best, or -1.
func (j *job) stepOf(f *diagnose.Finding) int {
	delayIn := func(step int) (sum time.Duration) {
		for _, d := range j.delays[step] {
			if d.finding.Job == f.Job {
				sum += d.End.Sub(d.Due)
			}
		}
		return sum
	}
	within := j.stepsByLength(func(i int) bool { return delayIn(i) > 0 })
	slices.SortStableFunc(within, func(a, b int) int { return cmp.Compare(delayIn(b), delayIn(a)) })
	if len(within) == 0 {
		within = j.stepsByLength(func(i int) bool { return holdsIn(f, j.steps[i]) })
	}
	switch {
	case len(within) == 0:
		return -1
	case f.Kind == diagnose.Stall:
		return within[0]
	}
	return within[len(within)/2]
}

// stepsByLength returns the indexes of some steps, the slowest first.
func (j *job) stepsByLength(keep func(index int) bool) (indexes []int) {
	for i := range j.steps {
		if keep(i) {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, j.slowerFirst)
	return indexes
}

func (j *job) slowerFirst(a, b int) int { return cmp.Compare(j.steps[b].Length(), j.steps[a].Length()) }

// readBars lays out a job's steps, and reads the details of those that matter most.
func (r *report) readBars(ctx context.Context, j *job, d *jobData) error {
	places := map[string]int{"": -1}
	for i, row := range j.rows {
		if known, has := places[row.host()]; !has || row.flagged && !j.rows[known].flagged {
			places[row.host()] = i
		}
	}
	bars := map[int]*barData{}
	add := func(i int) {
		s := j.steps[i]
		bar := &barData{
			Number: s.Number, Start: r.offset(s.Start), Length: s.Length().Seconds(), Network: s.Network.Seconds(),
			Unfinished: i == len(j.Steps), Last: places[s.LastHost], Blamed: j.blamed(i).Seconds(),
		}
		if bar.Last >= 0 {
			bar.Wait, bar.Joined = s.Wait.Seconds(), s.Joined.Sub(s.Start).Seconds()
		}
		bars[i] = bar
	}
	for first, few := 0, (len(j.steps)-1)/(mostBars/len(r.jobs))+1; first < len(j.steps); first += few {
		slowest := first
		for i := first; i < min(first+few, len(j.steps)); i++ {
			if j.slowerFirst(i, slowest) < 0 {
				slowest = i
			}
		}
		add(slowest)
	}
	detailed := r.stepsToDetail(j)
	for _, i := range detailed {
		add(i)
	}
	d.First = detailed[0] + 1
	for _, i := range slices.Sorted(maps.Keys(bars)) {
		d.Bars = append(d.Bars, bars[i])
	}
	// Steps that follow each other take one read.
	for slices.Sort(detailed); len(detailed) > 0; {
		n := 1
		for n < len(detailed) && detailed[n] == detailed[n-1]+1 && j.explained(detailed[n]) == j.explained(detailed[0]) {
			n++
		}
		if err := r.readDetails(ctx, j, lists.Map(detailed[:n], func(i int) *barData { return bars[i] })); err != nil {
			return err
		}
		detailed = detailed[n:]
	}
	return nil
}

// stepsToDetail returns all steps if they fit, and else those of the findings, a usual
// one and the slowest. The one to start with comes first.
func (r *report) stepsToDetail(j *job) (indexes []int) {
	const fewest, mostApart = 3, 20
	all := j.stepsByLength(func(int) bool { return true })
	columns := min(int(j.StepTime(50)/r.diagnosis.Loop.Resolution)+1, mostColumns)
	room := max(mostStepCells/(len(r.jobs)*len(j.rows)*columns), fewest)
	if room < len(all) {
		room = min(room, max(mostApart/len(r.jobs), fewest)) // as each takes a read of its own
	}
	for _, f := range r.findings {
		if f.step >= 0 && f.Job.Number == j.Number {
			indexes = append(indexes, f.step)
		}
	}
	indexes = lists.Distinct(slices.Concat(indexes, []int{all[len(all)/2]}, all), func(i int) int { return i })
	return indexes[:min(len(indexes), room)]
}

// readDetails fills in the bars of steps that follow each other, and have the same cause under them.
func (r *report) readDetails(ctx context.Context, j *job, bars []*barData) error {
	first := bars[0].Number - 1
	steps := j.steps[first:][:len(bars)]
	sent, err := r.diagnosis.Loop.Sending(ctx, r.capture, steps, lists.Map(j.rows, func(r stepRow) []diagnose.Port { return r.ports }), mostColumns)
	if err != nil {
		return err
	}
	signals := make([]*signalData, len(bars))
	if f := j.explained(first); f != nil {
		if signals, err = r.readSignals(ctx, j, steps, f.Job.Cause); err != nil {
			return err
		}
	}
	for i, bar := range bars {
		bar.Rows, bar.Signal = encodeRows(sent[i], 8), signals[i]
		bar.Delays = lists.Map(j.delays[first+i], func(d delay) delayData { return j.delayData(d, steps[i]) })
	}
	return nil
}

func encodeRows(rows [][]float64, factor float64) [][]code {
	return lists.Map(rows, func(values []float64) []code {
		return lists.Map(values, func(value float64) code { return encode(factor * value) })
	})
}
