// Package firstheap spares record a garbage collection while it starts: the tables that libraries
// build fill Go's first heap of 4 MiB. It imports little, so that it is initialised before the last of them.
package firstheap

import (
	"os"
	"runtime/debug"
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == "record" && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(150)
	}
}
