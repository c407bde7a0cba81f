// Package sampler reads one stream into a ring, from a thread of its own, at
// the multiples of its interval since the epoch.
//
// Between its first read and its last, that thread never allocates, locks or
// waits for the ring's consumer, and it accounts for every deadline.
package sampler
