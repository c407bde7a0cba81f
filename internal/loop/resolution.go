package loop

import (
	"slices"
	"time"
)

// Resolution returns the finest bin that suits ports which are read this often. It passes over
// those that are far coarser than the rest, such as one that is down. There must be at least one.
func Resolution(intervals []time.Duration) time.Duration {
	const finest = 100 * time.Microsecond
	var all []time.Duration
	for _, interval := range intervals {
		all = append(all, max(interval, finest))
	}
	slices.Sort(all)
	usable, _ := slices.BinarySearch(all, 10*all[(len(all)-1)/8]+1)
	return all[usable-1]
}
