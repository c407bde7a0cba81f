package source

import (
	"errors"
	"sync/atomic"
	"syscall"
)

// shortages belongs to the process, as its descriptors and memory do.
var shortages atomic.Int64

// NoteShortage reports whether the error says that the process has run out of
// descriptors or memory, and so says nothing about a device. It counts those.
func NoteShortage(err error) bool {
	short := errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
	if short {
		shortages.Add(1)
	}
	return short
}

// Reliably runs look, and reports whether no shortage was noted meanwhile.
// If one was, what look did not see may well be there.
func Reliably(look func()) bool {
	before := shortages.Load()
	look()
	return shortages.Load() == before
}
