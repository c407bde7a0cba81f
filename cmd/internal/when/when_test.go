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
		"1d2h":                           26 * time.Hour,
		"+4s":                            4 * time.Second,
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

func TestRange(t *testing.T) {
	start := time.Date(2026, 12, 24, 2, 0, 0, 0, time.UTC)
	const open = -1
	for _, c := range []struct {
		from, to string
		last     time.Duration
		want     [2]time.Duration // in seconds
	}{
		{from: "3s", to: "4s", want: [2]time.Duration{3, 4}},
		{from: "3s", to: "+4s", want: [2]time.Duration{3, 7}},
		{from: "2026-12-24T02:00:30Z", to: " +1m", want: [2]time.Duration{30, 90}},
		{to: "+4s", want: [2]time.Duration{open, 4}},
		{last: 10 * time.Second, want: [2]time.Duration{50, open}},
		{to: "30s", last: 10 * time.Second, want: [2]time.Duration{20, 30}},
	} {
		r := Range{Last: Length(c.last)}
		_, _ = r.From.Set(c.from), r.To.Set(c.to) // an empty one stays unset
		from, to := r.Resolve(start, start.Add(time.Minute))
		got := [2]time.Duration{open, open}
		for i, moment := range []time.Time{from, to} {
			if !moment.IsZero() {
				got[i] = moment.Sub(start) / time.Second
			}
		}
		if got != c.want {
			t.Errorf("%+v gives %d", c, got)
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
