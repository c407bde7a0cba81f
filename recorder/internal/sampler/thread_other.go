//go:build !linux

package sampler

import (
	"errors"
	"time"
)

// No sampler starts on another system. These only let its callers build.

const longestRawSleep = 0

type bell struct{}

func (bell) count() uint32                      { return 0 }
func (bell) ring()                              {}
func (bell) sleep(uint32, int64, time.Duration) {}

type thread struct{ id int }

func claimThread(bool) thread { return thread{} }
func (thread) checkIn(int64)  {}
func (thread) cpuUsed() int64 { return 0 }

func (thread) wasPreempted() bool { return false }
func isRunnable(int) bool         { return false }

func allocate(int) ([]uint64, func(), error) { return nil, nil, errors.ErrUnsupported }

// ThreadCPU returns the nanoseconds of CPU time that the calling thread has used.
func ThreadCPU() int64 { return 0 }

// CheckMemory reports whether the process could have so many bytes more.
func CheckMemory(int) error { return errors.ErrUnsupported }

// CheckRealtime reports whether samplers may run under SCHED_FIFO.
func CheckRealtime() error { return errors.ErrUnsupported }
