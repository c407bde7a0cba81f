// Package diskroom keeps a recording from taking the last space on a disk that a job writes too.
package diskroom

import (
	"math"
	"time"
)

const (
	mostReserved = 10 << 30
	// On a cluster's file system, asking for the free space asks every server.
	// With so much to spare, an answer is good for a while.
	ample    = 100 << 30
	ampleFor = 10 * time.Second
)

// A Room is what a writer may take of a folder's disk. It serves one goroutine.
type Room struct {
	// Reserved is how many bytes stay free.
	Reserved int64

	free       func() (int64, bool)
	ampleUntil time.Time
}

// Of reserves 10 GiB, or half of what is free now if that is less.
func Of(dir string) *Room { return New(func() (int64, bool) { return freeBytes(dir) }) }

// New is [Of] for a disk whose free bytes the function tells, if they are known.
func New(free func() (bytes int64, known bool)) *Room {
	bytes, _ := free()
	return &Room{Reserved: min(bytes/2, mostReserved), free: free}
}

// Allow reserves less, if need be, so that there is room for so many bytes.
func (r *Room) Allow(bytes int64) {
	if free, known := r.free(); known {
		r.Reserved = max(min(r.Reserved, free-bytes), 0)
	}
}

// Left returns how many more bytes may be written.
func (r *Room) Left() int64 {
	if time.Now().Before(r.ampleUntil) {
		return ample
	}
	free, known := r.free()
	if !known {
		return math.MaxInt64
	}
	if free-r.Reserved > ample {
		r.ampleUntil = time.Now().Add(ampleFor)
	}
	return max(free-r.Reserved, 0)
}
