//go:build linux

package sysfs

import "testing"

var rates = map[string][2]int64{
	"2.5 Gb/sec (1X SDR)":  {2.5e9, 1},
	"40 Gb/sec (4X FDR10)": {40e9, 4},
	"200 Gb/sec (2X NDR)":  {200e9, 2},
	"120 Gb/sec (12X QDR)": {120e9, 12},
	"10 Gb/sec (4X)":       {10e9, 4},
	"0 Gb/sec":             {},
	"Inf Gb/sec":           {},
	"":                     {},
}

func TestParseRate(t *testing.T) {
	for text, want := range rates {
		if speed, lanes := parseRate(text); [2]int64{speed, int64(lanes)} != want {
			t.Errorf("%q gives %d and %d, want %d", text, speed, lanes, want)
		}
	}
}

func FuzzFacts(f *testing.F) {
	for text := range rates {
		f.Add(text)
	}
	f.Add("4: ACTIVE")
	f.Add("65535")
	f.Fuzz(func(t *testing.T, text string) {
		speed, lanes := parseRate(text)
		if speed < 0 || speed > 1e15 || lanes < 0 || cacheTime(text) < 0 || len(parseState(text)) > len(text) {
			t.Errorf("%q gives a speed of %d, %d lanes and a cache time of %v", text, speed, lanes, cacheTime(text))
		}
	})
}
