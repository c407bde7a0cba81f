package main

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// usualHeapBytes keeps garbage from taking a wide capture past 1 GiB. A table of all rows can come on top of it at once.
const usualHeapBytes = 800 << 20

// keepToCgroup has the collector work harder near the cgroup's limit, unless the user
// has given a GOMEMLIMIT. It returns Go's limit, which without a cgroup stays as it is.
func keepToCgroup() (limit int64) {
	// The rest is for what Go does not count, such as the program's code.
	limit, _ = memlimit.Set(memlimit.WithRatio(0.8))
	return limit
}

// limitMemory also has it work harder near the usual size, if that is lower.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(min(keepToCgroup(), usualHeapBytes))
	}
}
