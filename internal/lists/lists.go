// Package lists has the operations on slices that package slices lacks. All keep the order of the items.
package lists

import (
	"cmp"
	"math"
	"slices"
)

// GroupBy puts the groups in the order of their first items.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	places := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], item)
	}
	return groups
}

// Filter returns a new slice of the items to keep.
func Filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map returns the value of each item.
func Map[T, V any](items []T, valueOf func(T) V) []V {
	values := slices.Grow([]V(nil), len(items))
	for _, item := range items {
		values = append(values, valueOf(item))
	}
	return values
}

// Pointers returns the address of each item, which spares copies of large ones.
func Pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

// Distinct returns the values of the items, each once.
func Distinct[T any, V comparable](items []T, valueOf func(T) V) []V {
	return Map(GroupBy(items, valueOf), func(same []T) V { return valueOf(same[0]) })
}

// A Spread holds the items with the least, the median and the greatest value. Of two in the middle, the median is the lower.
type Spread[T any] struct{ Least, Median, Most T }

// SpreadBy leaves out the items whose value is NaN, and reports whether any are left.
func SpreadBy[T any](items []T, valueOf func(T) float64) (Spread[T], bool) {
	known := Filter(items, func(item T) bool { return !math.IsNaN(valueOf(item)) })
	if len(known) == 0 {
		return Spread[T]{}, false
	}
	slices.SortStableFunc(known, func(a, b T) int { return cmp.Compare(valueOf(a), valueOf(b)) })
	return Spread[T]{known[0], known[(len(known)-1)/2], known[len(known)-1]}, true
}

// SpreadOf is [SpreadBy] for the values themselves. All three are NaN if none is known.
func SpreadOf[T any](items []T, valueOf func(T) float64) Spread[float64] {
	if spread, known := SpreadBy(Map(items, valueOf), func(x float64) float64 { return x }); known {
		return spread
	}
	return Spread[float64]{math.NaN(), math.NaN(), math.NaN()}
}
