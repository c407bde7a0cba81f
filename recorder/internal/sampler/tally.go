package sampler

import (
	"runtime"
	"sync/atomic"

	"github.com/rdmarec/rdmarec/schema"
)

// progress accounts for the deadlines between the times first and through.
type progress struct {
	first, through, offGrid        int64
	reads, missed, dropped, failed int64
}

// counts takes the number of deadlines from the clock, not from the other
// counts, so that a deadline which went unaccounted would show.
func (p *progress) counts(interval int64) schema.Counts {
	return schema.Counts{
		Deadlines: p.offGrid + p.through/interval - p.first/interval,
		Reads:     p.reads, Missed: p.missed, Dropped: p.dropped, Failed: p.failed,
	}
}

// A tally shows one thread's progress to others, whole, without making it wait.
type tally struct {
	// version is odd during a store.
	version                        atomic.Int64
	first, through, offGrid        atomic.Int64
	reads, missed, dropped, failed atomic.Int64
}

func (t *tally) store(p *progress) {
	t.version.Add(1)
	update(&t.first, p.first)
	update(&t.through, p.through)
	update(&t.offGrid, p.offGrid)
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
			t.first.Load(), t.through.Load(), t.offGrid.Load(),
			t.reads.Load(), t.missed.Load(), t.dropped.Load(), t.failed.Load(),
		}
		if version%2 == 0 && t.version.Load() == version {
			return p
		}
		runtime.Gosched()
	}
}
