package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
)

const (
	// usualHeapBytes keeps garbage from taking a wide capture past 1 GiB. A table of all rows can come on top of it at once.
	usualHeapBytes = 800 << 20
	// spareBytes of address space stay free, since Go maps its heap 64 MiB at a time and dies if it cannot.
	spareBytes = 96 << 20
)

// A memoryUse says about how much a command holds. It was measured on hosts with 8 ports of 60 counters, of which 6 move.
type memoryUse struct {
	bytesPerSeries int64
	findsSteps     bool
}

var memoryUses = map[string]memoryUse{
	"info": {40, false}, "query": {700, false}, "bursts": {800, false}, "sweep": {800, false}, "export": {1800, false},
	"steps": {0, true}, "diagnose": {1300, true}, "diff": {2000, true}, "report": {2200, true},
}

// need returns the bytes for a selection, and what in it takes them.
func (u memoryUse) need(c *query.Capture, selection query.Selection) (bytes int64, what string) {
	covered, _ := c.Coverage(selection) // the command itself reports a bad selection
	bytes, what = int64(covered.Series)*u.bytesPerSeries, text.Count(int64(covered.Series))+" series"
	if !u.findsSteps {
		return bytes, what
	}
	// The steps come first, and take each port's bytes whichever counters are selected.
	selection.Counters = []string{"tx_bytes"}
	covered, _ = c.Coverage(selection)
	ports := int64(covered.Series)
	if forSteps := min(ports*(128<<10), 200<<20+ports*(40<<10)); forSteps > bytes {
		return forSteps, "the steps of " + text.Counted(covered.Series, "port")
	}
	return bytes, what
}

// limitHeap has the collector work harder near a size, unless the user has given one.
func limitHeap(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes)
	}
}

// cancelOnLowMemory returns a context that ends shortly before ulimit -v is reached.
// It guards what no estimate can, such as opening a capture of unknown size.
func cancelOnLowMemory(ctx context.Context, left func() (bytes int64, limited bool)) (_ context.Context, stop func()) {
	if _, limited := left(); !limited {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	check := func() {
		if bytes, limited := left(); limited && bytes < spareBytes {
			cancel(fmt.Errorf("ulimit -v leaves only %s, too little to read this capture: raise it, or read fewer hosts", text.Size(max(bytes, 0))))
		}
	}
	check()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			check()
		}
	}()
	return ctx, func() { cancel(nil) }
}

// checkMemory refuses a selection that ulimit -v has no room for, since Go cannot recover from that.
func (f *readFlags) checkMemory(c *query.Capture) error {
	if room, limited := addressSpaceLeft(); limited && f.memory != (memoryUse{}) {
		return f.fitInto(c, room-spareBytes)
	}
	return nil
}

func (f *readFlags) fitInto(c *query.Capture, room int64) error {
	need, what := f.memory.need(c, f.selection(c))
	if need > room {
		cure := "read fewer hosts"
		if f.selects {
			cure = "select less with --host, --device or --counter"
		}
		return fmt.Errorf("%s need about %s more memory, and ulimit -v leaves %s: raise it, or %s", what, text.Size(need), text.Size(max(room, 0)), cure)
	}
	f.mostNeed = max(f.mostNeed, need) // diff reads two captures
	limitHeap(min(max(usualHeapBytes, f.mostNeed*3/4), room*3/4))
	return nil
}
