// Package option parses the values of options, in the grammar of package units.
// Its errors name the forms that are taken; the caller adds the option and its value.
package option

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/rdmarec/rdmarec/internal/units"
)

// whole rounds x, and reports whether that is a positive int64.
func whole(x float64) (int64, bool) {
	x = math.Round(x)
	return int64(x), x >= 1 && x < math.MaxInt64
}

// Rate returns the interval of a rate such as 10kHz or 2500.
func Rate(s string) (time.Duration, error) {
	if _, err := Duration(s); err == nil {
		return 0, errors.New("that is a time: use --interval, or a rate such as 10kHz")
	}
	if strings.Contains(s, "mHz") {
		return 0, errors.New("mHz is ambiguous: write MHz, or give an --interval")
	}
	hertz, parsed := units.Frequency(s)
	if ns, ok := whole(1e9 / hertz); parsed && ok {
		return time.Duration(ns), nil
	}
	return 0, errors.New("want a rate above 0, such as 10kHz or 2500")
}

// Duration parses a positive time: 100us, 1d12h.
func Duration(s string) (time.Duration, error) {
	if d, ok := units.Time(s); ok && d > 0 {
		return d, nil
	}
	return 0, errors.New("want a time above 0 with its unit, such as 100us, 30s, 5m, 24h or 7d")
}

// DurationVar adds a flag for a time, which may be 0 for none.
func DurationVar(flags *pflag.FlagSet, d *time.Duration, name, help string) {
	flags.Func(name, help, func(s string) error {
		var ok bool
		if *d, ok = units.Time(s); !ok || *d < 0 {
			return errors.New("want a time from 0 up with its unit, such as 100us, 30s, 5m, 24h or 7d")
		}
		return nil
	})
}

// Size parses a positive number of bytes: 256MiB, 20GB.
func Size(s string) (int64, error) {
	bytes, parsed := units.Size(s)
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
	if size, err = Size(s); err == nil && !strings.ContainsAny(lastOf(s), "0123456789.mM") {
		return size, 0, nil
	}
	return 0, 0, errors.New("want a size such as 20GiB or 500MiB, or an age such as 30m, 24h or 7d")
}

func lastOf(s string) string {
	s = strings.TrimSpace(s)
	return s[len(s)-1:]
}

// LinkSpeed returns the bits a second of 400Gb/s, 400G or 50GB/s.
func LinkSpeed(s string) (int64, error) {
	const slowest, fastest = 1e6, 1e15 // a plain 400 is surely not meant in bits
	bits, ok := units.Speed(s)
	if !ok {
		bits, ok = units.Frequency(s)
	}
	if ok && bits >= slowest && bits <= fastest {
		return int64(math.Round(bits)), nil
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
