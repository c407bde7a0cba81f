package text

import (
	"maps"
	"slices"
)

// Pairs writes labels and their like as KEY=VALUE, in the order of the keys.
func Pairs(values map[string]string) []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, key+"="+values[key])
	}
	return pairs
}
