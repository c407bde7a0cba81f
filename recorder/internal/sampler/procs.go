package sampler

import (
	"runtime"
	"sync"
)

// process holds what all pools together have added to GOMAXPROCS.
var process struct {
	sync.Mutex
	original, added int
}

// procs is one pool's part of that. A worker keeps its P through short sleeps,
// so each fast one needs a P beyond those that the program has for itself.
type procs struct{ added int }

// reserve never lowers GOMAXPROCS, as each change stops the world.
func (p *procs) reserve(workers int) {
	if workers > p.added {
		p.set(workers)
	}
}

func (p *procs) release() { p.set(0) }

func (p *procs) set(added int) {
	process.Lock()
	defer process.Unlock()
	if added == p.added {
		return
	}
	if process.added == 0 {
		process.original = runtime.GOMAXPROCS(0)
	}
	process.added += added - p.added
	p.added = added
	runtime.GOMAXPROCS(process.original + process.added)
}
