package text

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Count writes n with commas between its thousands.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	first := len(digits) - len(strings.TrimPrefix(digits, "-"))
	for i := len(digits) - 3; i > first; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// SI writes x to three digits with a decimal prefix before the unit: "52.0 Gb/s".
func SI(x float64, unit string) string {
	return scaled(x, 1000, []string{"", "k", "M", "G", "T", "P", "E"}, unit)
}

// Size writes a number of bytes in memory or on disk: "1.50 MiB".
func Size(bytes int64) string {
	return scaled(float64(bytes), 1024, []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}, "B")
}

// Duration writes d to three digits, or from a minute on to the second.
func Duration(d time.Duration) string {
	if d.Abs() >= time.Minute {
		return d.Round(time.Second).String()
	}
	return scaled(float64(d), 1000, []string{"n", "µ", "m", ""}, "s")
}

// Percent writes a share of 1. What is not all or nothing never shows as 100% or 0%.
func Percent(share float64) string {
	switch {
	case share == 0 || share == 1:
		return strconv.Itoa(int(share*100)) + "%"
	case share > 0 && share < 0.001:
		return "<0.1%"
	case share > 0.999 && share < 1:
		return "99.9%"
	}
	return strconv.FormatFloat(share*100, 'f', 1, 64) + "%"
}

func scaled(x, base float64, prefixes []string, unit string) string {
	step := 0
	for ; math.Abs(x) >= 999.5 && step < len(prefixes)-1; step++ {
		x /= base
	}
	var number string
	switch size := math.Abs(x); {
	case size >= 99.95 || step == 0 && x == math.Trunc(x):
		number = strconv.FormatFloat(x, 'f', 0, 64)
	case size >= 9.995:
		number = strconv.FormatFloat(x, 'f', 1, 64)
	case size >= 0.9995:
		number = strconv.FormatFloat(x, 'f', 2, 64)
	default:
		number = strconv.FormatFloat(x, 'g', 3, 64)
	}
	return strings.TrimSpace(number + " " + prefixes[step] + unit)
}

// Counted writes a number with its noun: 1 host, 2 hosts.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(int64(n)) + " " + noun
}
