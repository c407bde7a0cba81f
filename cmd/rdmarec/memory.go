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

// bytesPerSeries was measured on hosts with 8 ports of 60 counters, of which 6 move.
var bytesPerSeries = map[string]int64{"query": 700, "bursts": 800, "sweep": 800, "steps": 1100, "diagnose": 1300, "diff": 2000, "report": 2200, "export": 1800}

// limitHeap has the collector work harder near a size, unless the user has given one.
func limitHeap(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes)
	}
}

// checkMemory refuses a selection that ulimit -v has no room for, since Go cannot recover from that.
func (f *readFlags) checkMemory(c *query.Capture) error {
	if room, limited := addressSpaceLeft(); limited && f.bytesPerSeries > 0 {
		return f.fitInto(c, room)
	}
	return nil
}

func (f *readFlags) fitInto(c *query.Capture, room int64) error {
	covered, _ := c.Coverage(f.selection(c)) // the command itself reports a bad selection
	need := int64(covered.Series) * f.bytesPerSeries
	if need > room {
		return fmt.Errorf("%s series need about %s more memory, and ulimit -v leaves %s: raise it, or select fewer with --counter or --host",
			text.Count(int64(covered.Series)), text.Size(need), text.Size(max(room, 0)))
	}
	limitHeap(min(max(usualHeapBytes, need*5/4), room*3/4))
	return nil
}
