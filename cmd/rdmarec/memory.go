package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
)

// usualHeapBytes keeps garbage from taking a wide capture past 1 GiB.
const usualHeapBytes = 920 << 20

// A memoryUse says about how much a command holds. It was measured on hosts with 8 ports of 60 counters, of which 6 move.
type memoryUse struct {
	bytesPerSeries int64
	findsSteps     bool
}

var memoryUses = map[string]memoryUse{
	"query": {700, false}, "bursts": {800, false}, "sweep": {800, false}, "export": {1800, false},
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

// checkMemory refuses a selection that ulimit -v has no room for, since Go cannot recover from that.
func (f *readFlags) checkMemory(c *query.Capture) error {
	if room, limited := addressSpaceLeft(); limited && f.memory != (memoryUse{}) {
		return f.fitInto(c, room)
	}
	return nil
}

func (f *readFlags) fitInto(c *query.Capture, room int64) error {
	need, what := f.memory.need(c, f.selection(c))
	if need > room {
		return fmt.Errorf("%s need about %s more memory, and ulimit -v leaves %s: raise it, or select less with --host, --device or --counter",
			what, text.Size(need), text.Size(max(room, 0)))
	}
	f.mostNeed = max(f.mostNeed, need) // diff reads two captures
	limitHeap(min(max(usualHeapBytes, f.mostNeed*5/4), room*3/4))
	return nil
}
