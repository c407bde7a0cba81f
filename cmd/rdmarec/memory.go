package main

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// usualHeapBytes keeps garbage from taking a wide capture past 1 GiB. A table of all rows can come on top of it at once.
const usualHeapBytes = 800 << 20

// limitMemory has the collector work harder near the usual size, or near the
// cgroup's limit if that is lower, unless the user has given a GOMEMLIMIT.
func limitMemory() {
	limit, _ := memlimit.Set() // without a cgroup, Go's limit stays as it is
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(min(limit, usualHeapBytes))
	}
}
