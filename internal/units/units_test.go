package units

import (
	"math"
	"testing"
	"time"
)

func check[T comparable](t *testing.T, read func(string) (T, bool), good map[string]T, bad ...string) {
	t.Helper()
	for s, want := range good {
		if got, ok := read(s); got != want || !ok {
			t.Errorf("%q gives %v, %v; want %v", s, got, ok, want)
		}
	}
	for _, s := range append(bad, "", "fast", "NaN", "inf", "1,000", "1 0", "1e99", "1e999") {
		if got, ok := read(s); ok {
			t.Errorf("%q gives %v; want a refusal", s, got)
		}
	}
}

func TestNumber(t *testing.T) {
	check(t, Number, map[string]float64{"0": 0, "2500": 2500, "1.5M": 1.5e6, ".5 k": 500, "1e3": 1000, "2Ki": 2048}, "-1", "1i", "1Gb", "5%")
}

func TestShare(t *testing.T) {
	check(t, Share, map[string]float64{"80%": 0.8, "2.5 %": 0.025}, "80", "1k%", "-5%")
}

func TestFrequency(t *testing.T) {
	check(t, Frequency, map[string]float64{"10kHz": 1e4, "10 khz": 1e4, "1mhz": 1e6, "1.5M/s": 1.5e6, "3 / sec": 3, "50k": 5e4}, "1mHz", "1ms", "1Gb/s")
}

func TestSize(t *testing.T) {
	check(t, Size, map[string]float64{
		"256MiB": 256 << 20, "20GB": 20e9, "20gb": 20e9, "1.5k": 1536, "1G": 1 << 30, "1Gi": 1 << 30, "4096": 4096, "1\u00a0gib": 1 << 30, "8 Mbit": 1e6, "3 bytes": 3,
	}, "-1MiB", "MiB", "1XB", "1GB/s")
}

func TestSpeed(t *testing.T) {
	check(t, Speed, map[string]float64{
		"400Gb/s": 400e9, "400gb/s": 400e9, "400 Gb/sec": 400e9, "400gbps": 400e9, "400mbit": 400e6, "100GbE": 100e9,
		"2.5 Gbit/s": 2.5e9, "50GB/s": 400e9, "50 gBps": 400e9, "1GiB/s": 8 << 30, "5 MBytes/s": 40e6,
	}, "400", "400G", "400G/s", "80%", "-1Gb/s")
}

func TestTime(t *testing.T) {
	check(t, Time, map[string]time.Duration{
		"0": 0, "100us": 100 * time.Microsecond, "100µs": 100 * time.Microsecond, "100 MS": 100 * time.Millisecond, "1.3 sec": 1300 * time.Millisecond,
		"5m": 5 * time.Minute, "1min 30s": 90 * time.Second, "1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour, "-4ms": -4 * time.Millisecond, "+4s": 4 * time.Second,
		"31536000.000000001s": 365*24*time.Hour + 1,
	}, "5", "5M", "d", "-", "--1s", "-+1s", "1d-1h", "1d5", "999999999d", "106751d106751d", "1w")
}

func FuzzQuantities(f *testing.F) {
	for _, seed := range []string{"10kHz", "1d12h", "1.5GiB", "400 Gb/s", "1e309", "-1.5h3m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, read := range []func(string) (float64, bool){Number, Share, Frequency, Size, Speed} {
			if x, ok := read(s); ok && (!(x >= 0) || math.IsInf(x, 0)) {
				t.Errorf("%q gives %v", s, x)
			}
		}
		// Go rounds the fraction of each term in its own way.
		if want, err := time.ParseDuration(s); err == nil && want.Abs() < 1<<62 {
			if got, ok := Time(s); !ok || (got-want).Abs() > time.Duration(len(s)) {
				t.Errorf("%q gives %v, %v; Go reads %v", s, got, ok, want)
			}
		}
	})
}
