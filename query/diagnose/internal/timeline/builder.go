package timeline

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A window holds this many transfers and calls, in all and for each port.
	windowEvents, portEvents = 1_000_000, 30_000
	// It grows to mostGrowth times that size if its steps are long.
	mostGrowth = 5
	// keptSteps of a job stay for the next window, so that it finds the job again and knows its usual step.
	keptSteps = 8
)

// A Builder takes the rates of some ports, bin by bin, and hands out their jobs.
type Builder struct {
	readers []*reader
	bin     float64
	next    int64
	// room is the number of new events that fill a window, and kept the number that the last one left.
	room, kept int
	growth     int
	yield      func(*Job)
	// HadTraffic is set once any port has moved a byte.
	HadTraffic bool
}

// NewBuilder prepares for bins of so many seconds, and windows of so many events, or of the usual size for 0.
// A job is valid only until yield returns.
func NewBuilder(ports []Port, bin float64, events int, yield func(*Job)) *Builder {
	b := &Builder{bin: bin, room: cmp.Or(events, min(windowEvents, portEvents*len(ports))), growth: 1, yield: yield}
	for i := range ports {
		b.readers = append(b.readers, newReader(&ports[i], bin))
	}
	return b
}

// Add takes bins that follow each other from the one numbered first, which is later than the last.
// The rates are each port's sending and then its receiving: in bytes a second, or NaN if unknown.
func (b *Builder) Add(first int64, rates [][]float64) {
	for i, r := range b.readers {
		if first > b.next {
			r.skip(b.next, first)
		}
		r.add(first, rates[2*i], rates[2*i+1])
		b.HadTraffic = b.HadTraffic || r.lanes[0].carried+r.lanes[1].carried > 0
	}
	b.next = first + int64(len(rates[0]))
	switch {
	case b.events() < b.kept+b.growth*b.room:
	case b.growth < mostGrowth && !b.holdsSteps():
		b.growth++
	default:
		b.trim(b.examine())
	}
}

// holdsSteps reports whether the window is long enough. If it holds too few steps, their layers would pass for loops.
func (b *Builder) holdsSteps() bool {
	const enoughSeconds = 600
	busiest := slices.MaxFunc(b.readers, func(a, b *reader) int { return len(a.Tx) - len(b.Tx) })
	f, budget := flowOf(b.bin, busiest.Trace), 1
	length := f[len(f)-1].Start - f[0].End
	c, ok := findChain(f, b.bin, &budget)
	return length > enoughSeconds || ok && c.turns() >= 3*keptSteps && c.span().Length() > 0.7*length
}

// Finish hands out the jobs of the last window.
func (b *Builder) Finish() {
	for _, r := range b.readers {
		r.flush()
	}
	b.examine()
}

func (b *Builder) events() (count int) {
	for _, r := range b.readers {
		count += len(r.Tx) + len(r.Rx) + len(r.calls) + len(r.unknown)
	}
	return count
}

// examine hands out the window's jobs, and returns from when on each port's events are still needed.
func (b *Builder) examine() map[*Port]float64 {
	now := float64(b.next) * b.bin
	traces := make([]Trace, len(b.readers))
	for i, r := range b.readers {
		traces[i] = r.Trace
		end := now
		for _, l := range r.lanes {
			if l.open {
				end = min(end, float64(l.first)*b.bin)
			}
		}
		unknown := slices.Clone(r.unknown)
		if last := len(unknown) - 1; last >= 0 && unknown[last].End >= end {
			end, unknown = unknown[last].Start, unknown[:last]
		}
		unknown = append(unknown, Span{end, math.Inf(1)})
		traces[i].unknown = unknown
	}
	needed := map[*Port]float64{}
	for _, j := range findJobs(traces, b.bin) {
		j.measure()
		b.yield(j)
		for _, m := range j.Members {
			if len(j.Steps) > 0 && j.Until+m.Clock > now-j.Period-limit.jobGap {
				needed[m.Port] = j.Steps[max(len(j.Steps)-keptSteps, 0)].Start + m.Clock
			} else if len(j.Steps) > 0 {
				needed[m.Port] = j.End + m.Clock
			}
		}
	}
	return needed
}

// trim drops the events that have been examined. A port with no job keeps its latest, which may be a job's first steps.
func (b *Builder) trim(needed map[*Port]float64) {
	most := b.growth * b.room / len(b.readers) / 4
	for _, r := range b.readers {
		from, inJob := needed[r.Port]
		for _, lane := range []Lane{r.Tx, r.Rx} {
			keep := most
			if inJob {
				keep *= 2
			}
			if len(lane) > keep {
				from = max(from, lane[len(lane)-keep-1].End)
			}
		}
		kept := r.within(Span{from, math.Inf(1)})
		r.Tx, r.Rx = append(r.Tx[:0], kept.Tx...), append(r.Rx[:0], kept.Rx...)
		r.calls = append(r.calls[:0], kept.calls[max(len(kept.calls)-2*most, 0):]...)
		later := slices.DeleteFunc(r.unknown, func(u Span) bool { return u.Start < from })
		r.unknown = append([]Span{{math.Inf(-1), from}}, later[max(len(later)-most, 0):]...)
	}
	b.kept = b.events()
}
