// Package units reads the quantities that users type, so that a flag, a rule
// and a catalog all take the same forms. It has one function for each kind.
//
// A space may stand between a number and its unit. Letter case matters only
// where it tells bits from bytes, or minutes and milli from mega.
// The caller says what range it allows, and words the error.
package units

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

const (
	numeral = `(?:[0-9]+\.?[0-9]*|\.[0-9]+)`
	// largest keeps sums and products of quantities finite.
	largest = 1e30
)

var quantity = regexp.MustCompile(`^(` + numeral + `(?:[eE][-+]?[0-9]+)?)\s*((?i:[kmgt]i?)?)(.*)$`)

// split reads "1.5 GiB/s" as 1.5, "gi" and "B/s". It fails if the number is too large.
func split(s string) (number float64, prefix, unit string, ok bool) {
	parts := quantity.FindStringSubmatch(strings.Join(strings.Fields(s), " "))
	if parts == nil {
		return 0, "", "", false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	prefix = strings.ToLower(parts[2])
	return number, prefix, strings.ReplaceAll(parts[3], " ", ""), err == nil && number*factor(prefix) < largest
}

// factor returns what a prefix such as "k" or "gi" stands for.
func factor(prefix string) float64 {
	if prefix == "" {
		return 1
	}
	power := float64(strings.Index("kmgt", prefix[:1]) + 1)
	if strings.HasSuffix(prefix, "i") {
		return math.Pow(1024, power)
	}
	return math.Pow(1000, power)
}

var perSecond = regexp.MustCompile(`(?i)(/s|/sec|ps)$`)

// Number reads a plain number, such as 2500 or 1.5M.
func Number(s string) (float64, bool) {
	number, prefix, unit, ok := split(s)
	return number * factor(prefix), ok && unit == ""
}

// Share reads a percentage: 80% is 0.8.
func Share(s string) (float64, bool) {
	number, prefix, unit, ok := split(s)
	return number / 100, ok && prefix == "" && unit == "%"
}

// Frequency reads how often something happens in a second: 10kHz, 1.5M/s or 2500.
func Frequency(s string) (float64, bool) {
	number, prefix, unit, ok := split(s)
	isMilli := strings.Contains(s, "mHz")
	return number * factor(prefix), ok && !isMilli && (strings.EqualFold(unit, "Hz") || perSecond.ReplaceAllString(unit, "") == "")
}

// Size reads a number of bytes: 256MiB, 20GB or 20gb. As for du, 1G is 1GiB.
func Size(s string) (bytes float64, ok bool) {
	number, prefix, unit, ok := split(s)
	switch strings.ToLower(unit) {
	case "":
		if len(prefix) == 1 {
			prefix += "i"
		}
	case "b", "byte", "bytes":
	case "bit", "bits":
		number /= 8
	default:
		return 0, false
	}
	return number * factor(prefix), ok
}

// Speed reads bits a second: 400Gb/s, 400gbps, 400Gbit or 100GbE. A capital B, as in 50GB/s, stands for bytes.
func Speed(s string) (bitsPerSecond float64, ok bool) {
	number, prefix, unit, ok := split(s)
	unit = perSecond.ReplaceAllString(unit, "")
	switch word := strings.ToLower(unit); {
	case unit == "B", word == "byte", word == "bytes":
		number *= 8
	case word == "b", word == "bit", word == "bits", word == "be":
	default:
		return 0, false
	}
	return number * factor(prefix), ok
}
