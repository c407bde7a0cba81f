// Package ring is a queue of equal slots between one producer and one consumer.
// Both work in the slots in place, and neither ever waits for the other.
package ring

import "sync/atomic"

// A Ring holds slots of 64-bit words.
type Ring struct {
	words           []uint64
	slotWords, size int

	// Each side's count has a cache line of its own. The store to it is what
	// hands a slot's words to the other side.
	_      [64]byte
	pushed atomic.Int64
	_      [64]byte
	popped atomic.Int64
	_      [64]byte
}

// New divides words into as many slots of slotWords as fit.
func New(words []uint64, slotWords int) *Ring {
	return &Ring{words: words, slotWords: slotWords, size: len(words) / slotWords}
}

// Size returns the number of slots.
func (r *Ring) Size() int { return r.size }

// Vacant returns the slot that the producer may fill, or nil if the ring is full.
func (r *Ring) Vacant() []uint64 {
	pushed := r.pushed.Load()
	if pushed-r.popped.Load() == int64(r.size) {
		return nil
	}
	return r.slot(pushed)
}

// Push hands the vacant slot to the consumer.
func (r *Ring) Push() { r.pushed.Add(1) }

// Len returns how many slots the consumer may read.
func (r *Ring) Len() int { return int(r.pushed.Load() - r.popped.Load()) }

// Peek returns the consumer's slot i, counted from the oldest.
func (r *Ring) Peek(i int) []uint64 { return r.slot(r.popped.Load() + int64(i)) }

// Pop hands the oldest n slots back to the producer.
func (r *Ring) Pop(n int) { r.popped.Add(int64(n)) }

func (r *Ring) slot(number int64) []uint64 {
	start := int(number%int64(r.size)) * r.slotWords
	return r.words[start : start+r.slotWords : start+r.slotWords]
}
