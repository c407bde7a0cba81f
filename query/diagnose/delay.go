package diagnose

import (
	"cmp"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A Delay is the place in a step at which a finding's culprit holds the job back. The host has had what
// it needs since Start. As fast as its peers it would have sent at Due, and it did so only at End.
//
// If a step has several bursts, it is the place before the one that follows the longest computing.
// In a pipeline it is that of the first microbatch.
type Delay struct {
	// Host is empty if all of the finding's hosts are meant.
	Host            string
	Start, Due, End time.Time
}

// mostDelays keeps a long job's findings small.
const mostDelays = 20_000

// Delays returns where a late host, a slow stage, a stall or a hang entered the job's steps,
// in the order of those. Of very many, it has the first.
func (f *Finding) Delays() []Delay {
	switch {
	case f.Job == nil:
		return nil
	case f.Kind == Hang || f.Kind == Stall && len(f.Job.delays) == 0:
		return []Delay{{Start: f.Start, Due: f.Start, End: f.End}}
	}
	return lists.Filter(f.Job.delays, func(d Delay) bool { return d.Host == "" || slices.Contains(f.Hosts, d.Host) })
}

// addDelays adds those of a later piece of the job that end after a time.
func (e *JobEvidence) addDelays(later *JobEvidence, seen time.Time) {
	fresh := lists.Filter(later.delays, func(d Delay) bool { return d.End.After(seen) })
	e.delays = append(e.delays, fresh[:min(len(fresh), max(mostDelays-len(e.delays), 0))]...)
}

// placeDelays notes where each finding enters the steps in which it held.
func (s *subject) placeDelays(found []Finding) []Finding {
	for _, f := range found {
		var in func(step int) []Delay
		switch f.Kind {
		case LateHost, SlowStage:
			in = s.overruns(f)
		case Stall:
			in = s.silences()
		default:
			continue
		}
		for k, step := range s.Steps {
			if len(f.Job.delays) < mostDelays && s.time(step.End).After(f.Start) && s.time(step.Start).Before(f.End) {
				f.Job.delays = append(f.Job.delays, in(k)...)
			}
		}
	}
	return found
}

// silences returns the function that finds a stall's part in a step.
func (s *subject) silences() func(step int) []Delay {
	usual := s.UsualQuiet()
	return func(k int) []Delay {
		quiet := s.Quiet(s.Steps[k])
		if !s.isStall(quiet, usual) {
			return nil
		}
		due := max(quiet.End-(s.Steps[k].Length()-s.Period), quiet.Start)
		return []Delay{{Start: s.time(quiet.Start), Due: s.time(min(due, quiet.End)), End: s.time(quiet.End)}}
	}
}

// overruns returns the function that finds where a finding's hosts computed for too long in a step.
func (s *subject) overruns(f Finding) func(step int) []Delay {
	named := func(w *worker) bool { return slices.Contains(f.Hosts, w.host) }
	culprits := lists.Map(s.groups, func(g *group) []*worker { return lists.Filter(g.workers, named) })
	return func(k int) (delays []Delay) {
		for stage, workers := range culprits {
			for _, w := range workers {
				port := slices.MaxFunc(w.members, func(a, b int) int { return cmp.Compare(s.Turns[k][a].Own, s.Turns[k][b].Own) })
				turn := s.Turns[k][port]
				own, excess := w.own[k], w.excess[k]
				switch {
				case f.Kind == SlowStage && stage+1 == f.Job.Stage:
					// The first stage's wait for its first microbatch holds the optimizer's time too.
					if second := float64(s.Pipeline.Passages[k][port].Again); stage == 0 && second < own {
						own = second
					}
					excess = own * f.Job.Amount.Seconds() / (f.Job.Amount + f.Job.Usual).Seconds()
				case f.Kind == SlowStage || !(excess > f.Job.Amount.Seconds()/2):
					continue
				case s.Pipeline == nil:
					own = float64(turn.Longest)
					excess = own - s.usualLongest(s.groups[stage], named, k)
				}
				if end := s.Steps[k].Start + float64(turn.Ready); excess > 0 {
					delays = append(delays, Delay{w.host, s.time(end - own), s.time(end - excess), s.time(end)})
				}
			}
		}
		return delays
	}
}

// usualLongest returns how long the workers that are not named computed in a step's longest round.
func (s *subject) usualLongest(g *group, named func(*worker) bool, k int) float64 {
	peers := lists.Filter(stat.Sample(g.workers, 32), func(w *worker) bool { return !named(w) && w.own[k] > 0 })
	return stat.MedianOf(peers, func(w *worker) float64 { return w.highest(func(i int) float32 { return s.Turns[k][i].Longest }) })
}
