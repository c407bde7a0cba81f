// Package signals is the source "host". It samples the host and its GPUs on threads
// and at a pace of their own, so that they never hold up a port's reads, and never count as a port.
package signals

import (
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/drain"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// Config says what to sample.
type Config struct {
	*source.Options
	Drain *drain.Drain
	// Interval is what the user wants. The host is read at most every [ShortestInterval], and GPUs less often.
	Interval time.Duration
	// Excludes reports whether the user has left a device's counter out.
	Excludes func(device, counter string) bool
	// GPUs is set unless all of theirs are left out.
	GPUs bool
	// Ports are those that a GPU may be nearest to.
	Ports []schema.Port
	// Named is set if the user has asked for this very source.
	Named bool
}

// ShortestInterval bounds the pace. The kernel loses pressure that is read within
// a few of its ticks, and does so for all other readers too.
const ShortestInterval = 100 * time.Millisecond
