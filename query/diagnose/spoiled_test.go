package diagnose

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/query"
)

// spoiled returns a copy in which a few stretches of some lanes are lost, silent, swollen, repeated or cut out.
func (m *model) spoiled(random *rand.Rand) *model {
	spoiled := &model{binMs: m.binMs, ports: m.ports, flows: make([][]float64, len(m.flows))}
	for i := range m.flows {
		spoiled.flows[i] = slices.Clone(m.flows[i])
	}
	for range 1 + random.IntN(4) {
		bins := len(m.flows[0])
		from, length := random.IntN(bins)*random.IntN(4)/3, 1+random.IntN(bins>>random.IntN(8))
		harm, lane, reach := random.IntN(5), random.IntN(len(m.flows)), random.IntN(3)
		for i, flow := range spoiled.flows {
			if reach == 0 && i != lane || reach == 1 && i/2 != lane/2 {
				continue
			}
			from, to := min(from, len(flow)), min(from+length, len(flow))
			for k := from; k < to && harm < 3; k++ {
				flow[k] *= []float64{math.NaN(), 0, 3}[harm]
			}
			switch harm {
			case 3:
				spoiled.flows[i] = slices.Insert(flow, from, flow[from:to]...)
			case 4:
				spoiled.flows[i] = slices.Delete(flow, from, to)
			}
		}
	}
	return spoiled
}

// Whatever happens to a real capture, the steps follow each other and every figure is a number.
func FuzzSpoiledCaptures(f *testing.F) {
	var models []*model
	for _, name := range []string{"pipeline-quota", "five-jobs", "lab-sweep", "stall", "hang"} {
		c, err := query.Open(f.Context(), filepath.Join("testdata", name))
		if err != nil {
			f.Fatal(err)
		}
		m, err := modelOf(f.Context(), c)
		if err != nil {
			f.Fatal(err)
		}
		models = append(models, m)
	}
	for seed := range uint64(60) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 1))
		checkSane(t, models[seed%uint64(len(models))].spoiled(random).findWithin(300*random.IntN(3)))
	})
}

func checkSane(t *testing.T, l *Loop) {
	t.Helper()
	for _, j := range l.Jobs {
		for k, s := range j.Steps {
			if s.Length() <= 0 || s.Bytes < 0 || s.Wait < 0 || s.Network > s.Length()+1000 || k > 0 && s.Start.Before(j.Steps[k-1].End) {
				t.Fatalf("job %d has the step %+v", j.Number, s)
			}
		}
	}
	for _, f := range l.Findings {
		if f.Cost < 0 || f.End.Before(f.Start) || f.Job.Lost < 0 || f.Job.Amount.Abs().Hours() > 1 {
			t.Fatalf("got %s %v from %v to %v, which costs %v: %+v", f.Kind, f.Hosts, f.Start, f.End, f.Cost, f.Job)
		}
	}
}
