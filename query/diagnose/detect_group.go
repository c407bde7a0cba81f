package diagnose

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

// A group holds the hosts that compute the same in a step: those of one stage, or of a whole job that is no pipeline.
type group struct {
	workers []*worker
	// usual is the time for which they compute.
	usual float64
}

// A worker is a host's part in a group. It is as slow as the slowest of its ports.
type worker struct {
	host    string
	members []int
	// own holds how long it computed in each step, and excess how much longer than the median of the others. Both may be NaN.
	own, excess []float64
	// spread is how much its excess varies by chance.
	spread float64
}

func (s *subject) groupHosts() []*group {
	if len(s.Turns) == 0 {
		return nil
	}
	groups := make([]*group, 1)
	if s.Pipeline != nil {
		groups = make([]*group, s.Roles)
	}
	for i, m := range s.Members {
		place := min(m.Role, len(groups)-1)
		if groups[place] == nil {
			groups[place] = new(group)
		}
		g := groups[place]
		if n := len(g.workers); n == 0 || g.workers[n-1].host != m.Host {
			g.workers = append(g.workers, &worker{host: m.Host})
		}
		w := g.workers[len(g.workers)-1]
		w.members = append(w.members, i)
	}
	for _, g := range groups {
		s.compare(g)
	}
	return groups
}

// highest returns the highest value among a worker's ports.
func (w *worker) highest(value func(member int) float32) float64 {
	most := value(w.members[0])
	for _, i := range w.members[1:] {
		most = max(most, value(i))
	}
	return float64(most)
}

// compare fills in what each worker of a group did, beside the others.
func (s *subject) compare(g *group) {
	var usual []float64
	for _, turns := range s.Turns {
		var known []float64
		for _, w := range g.workers {
			own := w.highest(func(i int) float32 { return turns[i].Own })
			if own > 2*w.highest(func(i int) float32 { return turns[i].Missed }) {
				known = append(known, own)
			} else {
				own = math.NaN()
			}
			w.own = append(w.own, own)
		}
		slices.Sort(known)
		for _, w := range g.workers {
			own, others := w.own[len(w.excess)], math.NaN()
			if middle := (len(known) - 2) / 2; len(known) > 1 {
				others = (without(known, own, middle) + without(known, own, (len(known)-1)/2)) / 2
			}
			w.excess = append(w.excess, own-others)
		}
		usual = append(usual, stat.Median(known))
	}
	g.usual = stat.Median(usual)
	for _, w := range g.workers {
		w.spread = min(stat.Spread(pick(w.excess, s.ordinary)), math.Sqrt2*stat.Spread(pick(w.own, s.ordinary)))
	}
}

// without returns the value at a place of a sorted list, once one of its values has been taken out.
func without(sorted []float64, value float64, place int) float64 {
	if value <= sorted[place] {
		return sorted[place+1]
	}
	return sorted[place]
}

// pick returns the values of some steps that are known.
func pick(values []float64, steps []int) (picked []float64) {
	for _, k := range steps {
		if !math.IsNaN(values[k]) {
			picked = append(picked, values[k])
		}
	}
	return picked
}

// spreadBeside returns how much the other workers' times vary by chance.
func (g *group) spreadBeside(w *worker) float64 {
	others := lists.Filter(stat.Sample(g.workers, 32), func(other *worker) bool { return other != w })
	return stat.Mean(lists.Map(others, func(other *worker) float64 { return other.spread }))
}

func (s *subject) membersOf(workers ...*worker) (members []*timeline.Member) {
	for _, w := range workers {
		for _, i := range w.members {
			members = append(members, s.Members[i])
		}
	}
	return members
}

// passage returns a figure of a worker in each step of a pipeline.
func (s *subject) passage(w *worker, figure func(timeline.Passage) float32) []float64 {
	return lists.Map(s.Pipeline.Passages, func(step []timeline.Passage) float64 {
		return w.highest(func(i int) float32 { return figure(step[i]) })
	})
}

func again(p timeline.Passage) float32 { return p.Again }

func done(p timeline.Passage) float32 { return p.Done }

// wasWaiting reports whether a worker mostly called the next stage before it could send its first microbatch.
func (s *subject) wasWaiting(w *worker, steps []int) bool {
	return stat.Share(steps, func(k int) bool { return s.Pipeline.Passages[k][w.members[0]].Called }) > 0.7
}
