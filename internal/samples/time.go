package samples

import "errors"

// MaxNs is later than any sample, and leaves room to add to it. No sample is before 0.
const MaxNs = 1 << 62

// ErrTime refuses a sample at [MaxNs] or later.
var ErrTime = errors.New("its time_ns must be nanoseconds since 1970, and before the year 2116")

// CoarserUnit names the unit in which n, counted from 1970, would be a date between
// 2017 and 2096. It returns "" if that is nanoseconds, or if there is none.
func CoarserUnit(n int64) string {
	for _, unit := range [...]string{"seconds", "milliseconds", "microseconds"} {
		if n >= 1.5e9 && n < 4e9 {
			return unit
		}
		n /= 1000
	}
	return ""
}
