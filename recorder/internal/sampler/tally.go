package sampler

import (
	"runtime"
	"sync/atomic"

	"github.com/rdmarec/rdmarec/schema"
)

// progress accounts for the ticks between the times first and through, and for
// the earlier deadlines: those off the grid, and those of other intervals.
type progress struct {
	// interval is 0 before the first read.
	interval, first, through, earlier int64
	reads, missed, dropped, failed    int64
}

// counts takes the number of deadlines from the clock, not from the other
// counts, so that a deadline which went unaccounted would show.
func (p *progress) counts() schema.Counts {
	if p.interval == 0 {
		return schema.Counts{}
	}
	return schema.Counts{
		Deadlines: p.earlier + p.through/p.interval - p.first/p.interval,
		Reads:     p.reads, Missed: p.missed, Dropped: p.dropped, Failed: p.failed,
	}
}

// A tally shows one thread's progress to others, whole, without making it wait.
type tally struct {
	// version is odd during a store.
	version                           atomic.Int64
	interval, first, through, earlier atomic.Int64
	reads, missed, dropped, failed    atomic.Int64
}

func (t *tally) store(p *progress) {
	t.version.Add(1)
	update(&t.interval, p.interval)
	update(&t.first, p.first)
	update(&t.through, p.through)
	update(&t.earlier, p.earlier)
	update(&t.reads, p.reads)
	update(&t.missed, p.missed)
	update(&t.dropped, p.dropped)
	update(&t.failed, p.failed)
	t.version.Add(1)
}

// update spares the fence of a store that would change nothing.
func update(shared *atomic.Int64, value int64) {
	if shared.Load() != value {
		shared.Store(value)
	}
}

func (t *tally) load() progress {
	for {
		version := t.version.Load()
		p := progress{
			t.interval.Load(), t.first.Load(), t.through.Load(), t.earlier.Load(),
			t.reads.Load(), t.missed.Load(), t.dropped.Load(), t.failed.Load(),
		}
		if version%2 == 0 && t.version.Load() == version {
			return p
		}
		runtime.Gosched()
	}
}
