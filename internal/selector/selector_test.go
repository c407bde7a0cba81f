package selector

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		globs, name string
		want        bool
	}{
		{"", "mlx5_0/1", true},
		{"mlx5_0", "mlx5_0/1", true},
		{"mlx5_1", "mlx5_12/1", false},
		{"mlx5_0/1", "mlx5_0/1/set3-pid4711", true},
		{"mlx5_0/1", "mlx5_0", false},
		{"*pid47??", "mlx5_0/1/set3-pid4711", true},
		{"mlx5_[0-3]", "mlx5_2/1", true},
		{"mlx5_[!0-3]", "mlx5_2/1", false},
		{"mlx* !mlx5_bond*", "mlx5_bond_0/1", false},
		{"!rxe1", "rxe0/1", true},
		{"a,b", "a", false},
		{"a.b", "axb", false},
		{`a\*`, "a*", true},
		{`a\*`, "ab", false},
		{"queue[0]", "queue[0]", true},
		{"é?", "éé", true},
	} {
		s, err := NewDevices(strings.Fields(c.globs))
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Match(c.name); got != c.want {
			t.Errorf("%q on %q: got %t", c.globs, c.name, got)
		}
	}
}

func TestErrors(t *testing.T) {
	names := []string{"rx_bytes", "tx_bytes", "tx_packets", "link_downed"}
	for globs, want := range map[string]string{
		"tx_byte":         `no counter matches "tx_byte": the nearest are "tx_bytes", "rx_bytes", "tx_packets"`,
		"tx_bytes downed": `no counter matches "downed": the nearest are "link_downed"`,
		"!*":              "every counter is excluded",
		"tx_[":            "is no name or pattern",
		"!":               "is no name or pattern",
	} {
		s, err := New("counter", strings.Fields(globs))
		if err == nil {
			err = s.Check(names)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", globs, err, want)
		}
	}
}

func FuzzGlob(f *testing.F) {
	f.Add("mlx5_[0-3]*", "SwLinkUp,32")
	f.Fuzz(func(t *testing.T, glob, name string) {
		if s, err := New("name", []string{glob}); err == nil {
			s.Match(name)
		}
		if name == "" || !utf8.ValidString(name) || len(name) > 1000 {
			return
		}
		var escaped strings.Builder
		for _, r := range name {
			escaped.WriteString(`\` + string(r))
		}
		s, err := New("name", []string{escaped.String()})
		if err != nil || !s.Match(name) || s.Match(name+"x") {
			t.Errorf("%q does not match just %q: %v", escaped.String(), name, err)
		}
	})
}
