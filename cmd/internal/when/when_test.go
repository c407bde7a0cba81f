package when

import (
	"testing"
	"time"
)

func TestSet(t *testing.T) {
	defer func(local *time.Location) { time.Local = local }(time.Local)
	time.Local = time.FixedZone("CET", 3600)
	start := time.Date(2026, 12, 24, 2, 0, 0, 0, time.UTC)
	for input, want := range map[string]time.Duration{
		"0":                              0,
		"1m30s":                          90 * time.Second,
		"2026-12-24T02:10:00Z":           10 * time.Minute,
		"2026-12-24t04:00:00.25+02:00":   250 * time.Millisecond,
		"2026-12-24 03:10":               10 * time.Minute,
		"2026-12-24 03:00:01.5":          1500 * time.Millisecond,
		"2026-12-24 02:00:07 UTC":        7 * time.Second,
		"2026-12-24 03:00:07.001 +01:00": 7001 * time.Millisecond,
		"2026-12-25":                     21 * time.Hour,
	} {
		var parsed Time
		if err := parsed.Set(input); err != nil || parsed.Resolve(start).Sub(start) != want {
			t.Errorf("%q is %v after the start, %v; want %v", input, parsed.Resolve(start).Sub(start), err, want)
		}
	}
	for _, input := range []string{"", "90", "-5s", "03:10", "2026-13-01", "9999-01-01", "0001-01-01"} {
		if err := new(Time).Set(input); err == nil {
			t.Errorf("%q is accepted", input)
		}
	}
}

func FuzzFormatReadsBack(f *testing.F) {
	f.Add("2026-12-24 03:10")
	f.Add("1.5h")
	f.Fuzz(func(t *testing.T, input string) {
		var parsed, again Time
		if parsed.Set(input) != nil || parsed.IsRelative() {
			return
		}
		moment := parsed.Resolve(time.Time{})
		if err := again.Set(Format(moment, 9)); err != nil || !again.Resolve(time.Time{}).Equal(moment) {
			t.Errorf("%q prints as %q, which reads as %v, %v", input, Format(moment, 9), again.moment, err)
		}
	})
}
