package text

import (
	"testing"
	"time"
)

func TestText(t *testing.T) {
	for _, c := range [][2]string{
		{Safe("a\x1b[2J\nb\u202e é"), `a\x1b[2J\nb\u202e é`},
		{Count(-1234567), "-1,234,567"},
		{Count(-123), "-123"},
		{SI(52e9, "b/s"), "52.0 Gb/s"},
		{SI(999_600, "Hz"), "1.00 MHz"},
		{SI(7, ""), "7"},
		{SI(0.00125, "/s"), "0.00125 /s"},
		{Size(3 << 19), "1.50 MiB"},
		{Duration(2500 * time.Microsecond), "2.50 ms"},
		{Duration(90400 * time.Millisecond), "1m30s"},
		{Percent(0.99999), "99.9%"},
		{Percent(1), "100%"},
		{Percent(1e-6), "<0.1%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
