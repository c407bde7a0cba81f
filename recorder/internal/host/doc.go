// Package host reads what holds a host's jobs back: from /proc, for some commands
// and all their descendants, for their cgroups, and for the whole host. It works on Linux.
//
// Its counters only rise, whatever processes come and go. What a kernel does not
// tell is absent, never 0. A read's cost is bounded, however many threads a job has.
package host
