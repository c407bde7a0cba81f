package units

import (
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
)

var timeTerm = regexp.MustCompile(`^(` + numeral + `) ?(\pL+) ?`)

var timeUnits = map[string]time.Duration{
	"ns": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "usec": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
}

// Time reads a length of time, which may have a sign: 100us, 1.5 sec, 1d12h or -4ms.
// Only 0 needs no unit. A capital M alone is mega, and so no time.
func Time(s string) (time.Duration, bool) {
	s, negative := strings.CutPrefix(strings.Join(strings.Fields(s), " "), "-")
	if !negative {
		s = strings.TrimPrefix(s, "+")
	}
	if s == "" || s == "0" {
		return 0, s == "0"
	}
	var total time.Duration
	for s != "" {
		term := timeTerm.FindStringSubmatch(s)
		if term == nil || term[2] == "M" {
			return 0, false
		}
		length, ok := times(term[1], timeUnits[strings.ToLower(term[2])])
		if !ok || length > math.MaxInt64-total {
			return 0, false
		}
		total += length
		s = s[len(term[0]):]
	}
	if negative {
		return -total, true
	}
	return total, true
}

// times multiplies exactly: a float would lose the nanoseconds of a long time.
func times(number string, unit time.Duration) (time.Duration, bool) {
	product, ok := new(big.Rat).SetString(number)
	if !ok || unit == 0 {
		return 0, false
	}
	product.Mul(product, big.NewRat(int64(unit), 1))
	ns := new(big.Int).Quo(product.Num(), product.Denom())
	return time.Duration(ns.Int64()), ns.IsInt64()
}
