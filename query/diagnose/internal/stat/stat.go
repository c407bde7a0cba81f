// Package stat has the few statistics that the timeline and the detectors share.
package stat

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// Quantile returns the value that a share of the values lies below, or 0 if there are none.
// It is always one of the values: the median of two is the lower.
func Quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[max(int(math.Ceil(share*float64(len(sorted))))-1, 0)]
}

// Median returns the middle value, or 0 if there are none.
func Median(values []float64) float64 { return Quantile(values, 0.5) }

// MedianOf returns the median of the items' values.
func MedianOf[T any](items []T, value func(T) float64) float64 {
	return Median(lists.Map(items, value))
}

// Sum adds the values up.
func Sum(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

// Mean returns the mean, or 0 if there are no values.
func Mean(values []float64) float64 { return Sum(values) / float64(max(len(values), 1)) }

// Spread estimates the standard deviation from the middle 68% of the values, so that a few outliers do not change it.
func Spread(values []float64) float64 { return (Quantile(values, 0.84) - Quantile(values, 0.16)) / 2 }

// Share returns the share of the items for which something holds.
func Share[T any](items []T, holds func(T) bool) float64 {
	count := 0
	for _, item := range items {
		if holds(item) {
			count++
		}
	}
	return float64(count) / float64(max(len(items), 1))
}

// Near reports whether two values differ by at most a share of the larger.
func Near(a, b, share float64) bool { return math.Abs(a-b) <= share*max(a, b) }

// Sample returns at most so many of the items, evenly spaced.
func Sample[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	sample := make([]T, most)
	for i := range sample {
		sample[i] = items[i*len(items)/most]
	}
	return sample
}

// MaxSubarray returns the stretch of values that has the highest sum.
func MaxSubarray(values []float64) (from, to int) {
	var sum, best float64
	start := 0
	for i, v := range values {
		if sum <= 0 {
			sum, start = 0, i
		}
		sum += v
		if sum > best {
			best, from, to = sum, start, i+1
		}
	}
	return from, to
}

// BinomialTail returns the probability of at least k hits in n tries, each with the probability p.
func BinomialTail(k, n int, p float64) (sum float64) {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	for ; k <= n; k++ {
		sum += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) + float64(k)*math.Log(p) + float64(n-k)*math.Log1p(-p))
	}
	return sum
}
