package series

import (
	"iter"
	"math"
	"slices"
)

const (
	// A bucket holds the numbers that share an exponent and 7 bits of mantissa,
	// which lie within 0.79% of each other.
	bucketShift = 52 - 7
	// An answer at most this far above its bucket's floor is within 0.5% of all in it.
	aboveFloor     = 1.004
	bucketsPerPage = 32
)

type bucket struct {
	ns int64
	// highest holds the bits of the largest number seen, which order as the numbers do.
	highest uint64
}

// A histogram holds the time spent at positive numbers. Only pages in use take memory.
type histogram struct {
	firstPage int
	pages     []*[bucketsPerPage]bucket
}

func (h *histogram) add(x float64, ns int64) {
	bits := math.Float64bits(x)
	key := bits >> bucketShift
	page := int(key/bucketsPerPage) - h.firstPage
	if uint(page) >= uint(len(h.pages)) || h.pages[page] == nil {
		page = h.newPage(int(key / bucketsPerPage))
	}
	b := &h.pages[page][key%bucketsPerPage]
	b.ns += ns
	b.highest = max(b.highest, bits)
}

func (h *histogram) newPage(number int) (index int) {
	if len(h.pages) == 0 {
		h.firstPage = number
	}
	if number < h.firstPage {
		h.pages = slices.Insert(h.pages, 0, make([]*[bucketsPerPage]bucket, h.firstPage-number)...)
		h.firstPage = number
	}
	index = number - h.firstPage
	for index >= len(h.pages) {
		h.pages = append(h.pages, nil)
	}
	h.pages[index] = new([bucketsPerPage]bucket)
	return index
}

// A level is a number, and the time spent at about it.
type level struct {
	x  float64
	ns int64
}

// levels yields the buckets in rising order. Where it can it gives a number
// that was seen, so that a steady rate or a gauge's value comes back as it was.
func (h *histogram) levels() iter.Seq[level] {
	return func(yield func(level) bool) {
		for _, page := range h.pages {
			if page == nil {
				continue
			}
			for _, b := range page {
				floor := math.Float64frombits(b.highest >> bucketShift << bucketShift)
				if b.ns > 0 && !yield(level{min(math.Float64frombits(b.highest), floor*aboveFloor), b.ns}) {
					return
				}
			}
		}
	}
}
