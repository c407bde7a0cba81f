package sysfile

import (
	"bytes"
	"math/bits"
)

// A Format parses a counter file's trimmed content. The time is the driver's,
// in nanoseconds since the epoch, or 0 if the format has none.
type Format func(content []byte) (value uint64, timeNs int64, ok bool)

// Plain is the format of a decimal number.
func Plain(content []byte) (value uint64, timeNs int64, ok bool) {
	value, ok = decimal(content)
	return value, 0, ok
}

// Stamped is the format value@seconds.nanoseconds, with nine digits after the dot.
func Stamped(content []byte) (value uint64, timeNs int64, ok bool) {
	const nanosPerSecond, lastSecond = 1_000_000_000, 1<<63/1_000_000_000 - 1
	valueText, stamp, _ := bytes.Cut(content, []byte("@"))
	secondsText, nanosText, _ := bytes.Cut(stamp, []byte("."))
	value, hasValue := decimal(valueText)
	seconds, hasSeconds := decimal(secondsText)
	nanos, hasNanos := decimal(nanosText)
	if !hasValue || !hasSeconds || !hasNanos || len(nanosText) != 9 || seconds > lastSecond {
		return 0, 0, false
	}
	return value, int64(seconds*nanosPerSecond + nanos), true
}

// decimal stands in for strconv.ParseUint, whose errors allocate.
func decimal(text []byte) (value uint64, ok bool) {
	for _, c := range text {
		high, tens := bits.Mul64(value, 10)
		sum, carry := bits.Add64(tens, uint64(c-'0'), 0)
		if c-'0' > 9 || high|carry != 0 {
			return 0, false
		}
		value = sum
	}
	return value, len(text) > 0
}
