package drain

import "math/bits"

// grainsInInterval keeps what rounding does to a rate under 0.25%.
const grainsInInterval = 400

// A grain is the power of two, in nanoseconds, to whose multiples the times that
// we took ourselves are rounded. Finer digits are noise, and would fill most of a file.
type grain int64

// grainOf returns the coarsest grain that is lost in a usual read, and harms no rate.
func grainOf(usualReadNs, intervalNs int64) grain {
	return powerOfTwoWithin(min(usualReadNs, intervalNs/grainsInInterval))
}

func powerOfTwoWithin(ns int64) grain { return 1 << (bits.Len64(uint64(max(ns, 1))) - 1) }

// round returns a time that still lies within the read, and a duration that is no shorter.
func (g grain) round(timeNs, readNs int64) (int64, int64) {
	if readNs < int64(g) {
		g = powerOfTwoWithin(readNs)
	}
	step := int64(g)
	return (timeNs + step/2) &^ (step - 1), (readNs + step - 1) &^ (step - 1)
}
