// Package when reads the TIME of --from, --to and --at, and the LENGTH of --last, and writes times for people.
package when

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/internal/units"
)

// A Time is a moment as the user gave it. It serves as a flag's value.
type Time struct {
	text   string
	offset time.Duration
	plus   bool
	moment time.Time
}

// A fraction of a second may follow the seconds in any of these.
var layouts = []string{
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04Z07:00", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 -0700",
	"2006-01-02 15:04:05", "2006-01-02 15:04", "2006-01-02",
}

// Set reads a time since the capture's start, an RFC 3339 time, a local time,
// or one that [Format] wrote.
func (t *Time) Set(s string) error {
	trimmed := strings.TrimSpace(s)
	if offset, ok := units.Time(trimmed); ok && offset >= 0 {
		*t = Time{text: s, offset: offset, plus: strings.HasPrefix(trimmed, "+")}
		return nil
	}
	spaced := strings.NewReplacer(" UTC", "Z", "T", " ").Replace(strings.ToUpper(trimmed))
	for _, layout := range layouts {
		moment, err := time.ParseInLocation(layout, spaced, time.Local)
		if err != nil {
			continue
		}
		if moment.Before(time.Unix(0, 0)) || moment.After(time.Unix(0, math.MaxInt64)) {
			return errors.New("use a time between 1970 and 2262")
		}
		*t = Time{text: s, moment: moment}
		return nil
	}
	return errors.New(`use a time since the capture's start (90s), RFC 3339, or a local time ("2026-12-24 03:10")`)
}

// IsSet reports whether a time was given.
func (t *Time) IsSet() bool { return t.text != "" }

// IsRelative reports whether the time counts from the capture's start.
func (t *Time) IsRelative() bool { return t.IsSet() && t.moment.IsZero() }

// Resolve returns the moment in a capture that began at start, or the zero time if none was given.
func (t *Time) Resolve(start time.Time) time.Time {
	if t.IsRelative() {
		return start.Add(t.offset)
	}
	return t.moment
}

func (t *Time) String() string { return t.text }

// Type names the flag's value in the help.
func (*Time) Type() string { return "TIME" }

// A Length is a time above 0, which may have days. It serves as a flag's value.
type Length time.Duration

// Set implements the flag.
func (l *Length) Set(s string) error {
	d, err := option.Duration(s)
	*l = Length(d)
	return err
}

func (l *Length) String() string { return time.Duration(*l).String() }

// Type names the flag's value in the help.
func (*Length) Type() string { return "LENGTH" }

// A Range holds --from, --to and --last.
type Range struct {
	From, To Time
	Last     Length
}

// IsSet reports whether any part was given.
func (r *Range) IsSet() bool { return r.From.IsSet() || r.To.IsSet() || r.Last > 0 }

// Resolve returns the range in a capture that runs from start to end. An open
// side is the zero time. To counts from From if it starts with +, and Last
// counts back from To or else from the end.
func (r *Range) Resolve(start, end time.Time) (from, to time.Time) {
	from, to = r.From.Resolve(start), r.To.Resolve(start)
	if r.To.plus && r.From.IsSet() {
		to = r.To.Resolve(from)
	}
	if r.Last > 0 {
		if r.To.IsSet() {
			end = to
		}
		from = end.Add(-time.Duration(r.Last))
	}
	return from, to
}

// Format writes a local time with its zone, and with as many digits of a second as asked for.
func Format(t time.Time, digits int) string {
	layout := "2006-01-02 15:04:05"
	if digits > 0 {
		layout += "." + strings.Repeat("0", digits)
	}
	return t.Local().Format(layout) + " " + Zone(t)
}

// Zone names the local zone at t by its offset, as abbreviations are ambiguous.
func Zone(t time.Time) string {
	if _, offset := t.Local().Zone(); offset == 0 {
		return "UTC"
	}
	return t.Local().Format("-07:00")
}
