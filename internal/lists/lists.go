// Package lists has the operations on slices that package slices lacks. All keep the order of the items.
package lists

import "slices"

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

// Distinct returns the values of the items, each once.
func Distinct[T any, V comparable](items []T, valueOf func(T) V) []V {
	return Map(GroupBy(items, valueOf), func(same []T) V { return valueOf(same[0]) })
}
