// Package option parses the values of options. Its errors name the
// forms that are taken; the caller adds the option and its value.
package option

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

var quantity = regexp.MustCompile(`^\s*([0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)\s*([a-zA-Z]*)\s*$`)

// scaled returns a number times its unit, which may be in any letter case.
func scaled(s string, units map[string]float64) (float64, bool) {
	parts := quantity.FindStringSubmatch(s)
	if parts == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	unit, known := units[strings.ToLower(parts[2])]
	return number * unit, err == nil && known
}

// whole rounds x, and reports whether that is a positive int64.
func whole(x float64) (int64, bool) {
	x = math.Round(x)
	return int64(x), x >= 1 && x < math.MaxInt64
}

var rateUnits = map[string]float64{"": 1, "hz": 1, "k": 1e3, "khz": 1e3, "mhz": 1e6}

// Rate returns the interval of a rate such as 10kHz or 2500.
func Rate(s string) (time.Duration, error) {
	if strings.HasSuffix(strings.TrimSpace(s), "mHz") {
		return 0, errors.New("mHz is ambiguous: write MHz, or give an --interval")
	}
	hertz, parsed := scaled(s, rateUnits)
	if ns, ok := whole(1e9 / hertz); parsed && ok {
		return time.Duration(ns), nil
	}
	if _, err := Duration(s); err == nil {
		return 0, errors.New("that is a time: use --interval, or a rate such as 10kHz")
	}
	return 0, errors.New("want a rate above 0, such as 10kHz or 2500")
}

var days = regexp.MustCompile(`^([0-9]*\.?[0-9]+)d(.*)$`)

// Duration parses a positive time as Go does, and days before it: 100us, 1d12h.
func Duration(s string) (time.Duration, error) {
	s = strings.TrimSpace(s)
	if parts := days.FindStringSubmatch(s); parts != nil {
		count, _ := strconv.ParseFloat(parts[1], 64)
		s = strconv.FormatFloat(count*24, 'f', -1, 64) + "h" + parts[2]
	}
	if d, err := time.ParseDuration(s); err == nil && d > 0 {
		return d, nil
	}
	return 0, errors.New("want a time above 0 with its unit, such as 100us, 30s, 5m, 24h or 7d")
}

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
}

// Size parses a positive number of bytes: 256MiB, 20GB. As for du, 1G is 1GiB.
func Size(s string) (int64, error) {
	bytes, parsed := scaled(s, sizeUnits)
	if size, ok := whole(bytes); parsed && ok {
		return size, nil
	}
	return 0, errors.New("want a size above 0, such as 256MiB or 20GB")
}

// SizeOrAge parses one of the two. Since files are deleted by it, it needs its
// unit, and 30m is minutes while 30M is refused.
func SizeOrAge(s string) (size int64, age time.Duration, err error) {
	if age, err = Duration(s); err == nil {
		return 0, age, nil
	}
	if size, err = Size(s); err == nil && !strings.ContainsAny(lastOf(s), "0123456789mM") {
		return size, 0, nil
	}
	return 0, 0, errors.New("want a size such as 20GiB or 500MiB, or an age such as 30m, 24h or 7d")
}

func lastOf(s string) string {
	s = strings.TrimSpace(s)
	return s[len(s)-1:]
}

var speed = regexp.MustCompile(`^(.*?)(?:(B)|(?i:bits?|be?))?(?i:/s|/sec|ps)?\s*$`)

// LinkSpeed returns the bits a second of 400Gb/s, 400G, 400 Gb/sec or 50GB/s.
func LinkSpeed(s string) (int64, error) {
	const slowest, fastest = 1e6, 1e15 // a plain 400 is surely not meant in bits
	if parts := speed.FindStringSubmatch(s); parts != nil {
		bits, parsed := scaled(parts[1], map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12})
		if parts[2] == "B" {
			bits *= 8
		}
		if parsed && bits >= slowest && bits <= fastest {
			return int64(math.Round(bits)), nil
		}
	}
	return 0, errors.New("want a speed of at least 1Mb/s with its unit, such as 400Gb/s")
}

// maxCPU is the highest number that Linux can give a CPU.
const maxCPU = 8191

// CPUs parses a list such as 0-3,8 into its members, in order.
func CPUs(s string) ([]int, error) {
	var listed [maxCPU + 1]bool
	for part := range strings.SplitSeq(s, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(to, 10, 16)
		if errFirst != nil || errLast != nil || first > last || last > maxCPU {
			return nil, fmt.Errorf("want CPU numbers up to %d, such as 3 or 0-3,8", maxCPU)
		}
		for cpu := first; cpu <= last; cpu++ {
			listed[cpu] = true
		}
	}
	var cpus []int
	for cpu, is := range listed {
		if is {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// Label splits KEY=VALUE at its first equals sign.
func Label(s string) (key, value string, err error) {
	key, value, found := strings.Cut(s, "=")
	switch {
	case !found || key == "":
		return "", "", errors.New("want KEY=VALUE, such as algo=ring")
	case strings.HasPrefix(key, "!") || strings.Contains(key, ","):
		return "", "", errors.New("a key cannot start with ! or hold a comma, since a query could not name it")
	case !utf8.ValidString(s):
		return "", "", errors.New("want text in UTF-8")
	}
	return key, value, nil
}
