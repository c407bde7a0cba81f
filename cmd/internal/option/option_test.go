package option

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func check[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for s, want := range good {
		if got, err := parse(s); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range bad {
		if got, err := parse(s); err == nil {
			t.Errorf("%q gives %v; want an error", s, got)
		}
	}
}

func TestRate(t *testing.T) {
	check(t, Rate, map[string]time.Duration{
		"1kHz": time.Millisecond, "10khz": 100 * time.Microsecond, "2500": 400 * time.Microsecond, "10 kHz": 100 * time.Microsecond,
		"0.5Hz": 2 * time.Second, "1MHz": time.Microsecond, "50k": 20 * time.Microsecond, "3kHz": 333333, "1e3": time.Millisecond,
	}, "", "0", "-1", "NaN", "inf", "1ms", "1mHz", "fast", "1,000", "1e99", "1e-99", "1e999")
}

func TestDuration(t *testing.T) {
	check(t, Duration, map[string]time.Duration{
		"100us": 100 * time.Microsecond, "100µs": 100 * time.Microsecond, "5m": 5 * time.Minute,
		"7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour,
	}, "", "0", "0s", "5", "-1s", "d", "1d-1h", "1d5", "999999999d")
}

func TestSize(t *testing.T) {
	check(t, Size, map[string]int64{
		"256MiB": 256 << 20, "20GB": 20e9, "1.5k": 1536, "1G": 1 << 30, "4096": 4096, "1 gib": 1 << 30,
	}, "", "0", "-1MiB", "MiB", "1XB", "9999999TiB", "0.1B")
}

func TestSizeOrAge(t *testing.T) {
	check(t, func(s string) (string, error) {
		size, age, err := SizeOrAge(s)
		return fmt.Sprint(size, age), err
	}, map[string]string{"1KiB": "1024 0s", "1G": "1073741824 0s", "30m": "0 30m0s", "2d": "0 48h0m0s"},
		"", "10", "30M", "5.", "0h", "all")
}

func TestLinkSpeed(t *testing.T) {
	check(t, LinkSpeed, map[string]int64{
		"400Gb/s": 400e9, "400G": 400e9, "400 Gb/sec": 400e9, "400gbps": 400e9, "400mbit": 400e6, "100GbE": 100e9,
		"2.5 Gbit/s": 2.5e9, "1.6T": 1.6e12, "50GB/s": 400e9, "25e9": 25e9,
	}, "", "400", "0G", "-1G", "fast", "1e99G", "80%")
}

func TestCPUs(t *testing.T) {
	check(t, func(s string) (string, error) {
		cpus, err := CPUs(s)
		return fmt.Sprint(cpus), err
	}, map[string]string{"3": "[3]", "8,0-2": "[0 1 2 8]", "1, 1-2": "[1 2]"},
		"", "1,", "-1", "3-1", "1-", "1-2-3", "0-99999999", "8192", "a")
}

func TestLabel(t *testing.T) {
	check(t, func(s string) ([2]string, error) {
		key, value, err := Label(s)
		return [2]string{key, value}, err
	}, map[string][2]string{"a=b": {"a", "b"}, "env=X=1,Y=2": {"env", "X=1,Y=2"}, "a=": {"a", ""}},
		"", "a", "=b", "!a=b", "a,b=c", "a=\xff")
}

func FuzzOptions(f *testing.F) {
	for _, seed := range []string{"10kHz", "1d12h", "1.5GiB", "0-3,8", "a=b", "1e309"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if d, err := Rate(s); err == nil && d <= 0 {
			t.Errorf("Rate(%q) = %v", s, d)
		}
		if d, err := Duration(s); err == nil && d <= 0 {
			t.Errorf("Duration(%q) = %v", s, d)
		}
		if bits, err := LinkSpeed(s); err == nil && bits <= 0 {
			t.Errorf("LinkSpeed(%q) = %v", s, bits)
		}
		if size, err := Size(s); err == nil && size <= 0 {
			t.Errorf("Size(%q) = %v", s, size)
		}
		if size, age, err := SizeOrAge(s); err == nil && (size > 0) == (age > 0) {
			t.Errorf("SizeOrAge(%q) = %v, %v", s, size, age)
		}
		if cpus, err := CPUs(s); err == nil {
			again, _ := CPUs(strings.ReplaceAll(strings.Trim(fmt.Sprint(cpus), "[]"), " ", ","))
			if len(cpus) == 0 || !slices.Equal(cpus, again) {
				t.Errorf("CPUs(%q) = %v, which reads back as %v", s, cpus, again)
			}
		}
		if key, value, err := Label(s); err == nil && key+"="+value != s {
			t.Errorf("Label(%q) = %q, %q", s, key, value)
		}
	})
}
