//go:build !linux

package sampler

import (
	"errors"
	"time"
)

// No sampler starts on another system. These only let its callers build.

type stopFlag struct{}

func (stopFlag) raised() bool               { return true }
func (stopFlag) raise()                     {}
func (stopFlag) sleep(int64, time.Duration) {}

type thread struct{}

func claimThread(bool) thread { return thread{} }
func (thread) checkIn(int64)  {}

func allocate(int) ([]uint64, func(), error) { return nil, nil, errors.ErrUnsupported }

// CheckRealtime reports whether samplers may run under SCHED_FIFO.
func CheckRealtime() error { return errors.ErrUnsupported }
