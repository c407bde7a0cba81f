package wrap

import (
	"runtime"
	"sync"
)

// reserveThreads leaves the runtime with n idle threads, which it keeps. Go dies
// if it cannot start one, as when the job has used up `ulimit -u`, and the job would die with it.
func reserveThreads(n int) {
	var started, released sync.WaitGroup
	started.Add(n)
	for range n {
		released.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		})
	}
	released.Wait()
}

const (
	runningThreads = 2
	// One thread waits for the network poller, and one may wait for standard error.
	plainThreads = runningThreads + 2
	// Two watch the outputs, and one writes marks.
	watchingThreads = plainThreads + 3
)
