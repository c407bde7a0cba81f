// Package sampler reads streams into rings, at the multiples of their intervals
// since the epoch. A [Pool] of threads makes the reads: streams whose reads are
// quick share a thread, and move to another when a read gets stuck.
//
// Those threads never allocate, lock or wait for a ring's consumer, and they
// account for every deadline.
package sampler
