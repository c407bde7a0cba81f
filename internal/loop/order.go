package loop

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

type number interface {
	~int | ~int64 | ~float32 | ~float64
}

// quantile returns the value that this share of the values lies under, or 0 if there are none. It sorts them.
func quantile[T number](values []T, share float64) T {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(share*float64(len(values)-1)+0.499)]
}

// medianOf returns the median of some figure of each item.
func medianOf[I any, T number](items []I, figure func(I) T) T {
	return quantile(lists.Map(items, figure), 0.5)
}

func count[I any](items []I, counts func(I) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func abs[T number](x T) T { return max(x, -x) }

// densest returns the stretch of n places, from one hit to another, whose hits
// outweigh its misses the most. A stretch in which they are even has this share of hits.
func densest(n int, share float64, hit func(int) bool) (from, to int) {
	var best, sum float64
	start := 0
	for i := range n {
		if sum <= 0 {
			start, sum = i, 0
		}
		if sum -= share; hit(i) {
			sum++
		}
		if sum > best {
			best, from, to = sum, start, i+1
		}
	}
	return from, to
}
