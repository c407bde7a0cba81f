package selector

import (
	"fmt"
	"slices"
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
		{"a,b", "b", true},
		{"a,b", "a,b", true},
		{`a\,b`, "a", false},
		{"mlx5_[0-11]", "mlx5_7/1", true},
		{"!mlx5_10:1", "mlx5_10/1", false},
		{"!mlx5_10:1", "mlx5_10/2", true},
		{"mlx5_1:1", "mlx5_1/1/set3-pid4711", true},
		{"mlx5_1:1", "mlx5_1/10", false},
		{"mlx5_*:1", "mlx5_4/1", true},
		{"=mlx5_0:1,mlx5_1:1", "mlx5_1/1", true},
		{"^mlx5_0,mlx5_1:1", "mlx5_10/1", false},
		{"^=mlx5_0,mlx5_1:1", "mlx5_10/1", true},
		{"^=mlx5_0,mlx5_1:1", "mlx5_1/1", false},
		{"eth*:1", "eth0:1", true},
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

func TestHostLists(t *testing.T) {
	hosts := strings.Fields("node0 node1 node2 node5 node9 node10 node15 node16 node20 node01 node08 node09 r1n01 r2n04 r2n05 r3n01 gpu7.example.org 10.0.0.1")
	for list, want := range map[string]string{
		"node[0-15]":                 "node0 node1 node2 node5 node9 node10 node15",
		"node[10-15,20]":             "node10 node15 node20",
		"node[08-10]":                "node10 node08 node09",
		"r[1-2]n[01-04]":             "r1n01 r2n04",
		"node[1-2], r3n01,":          "node1 node2 r3n01",
		"node[0-2],!node1":           "node0 node2",
		"!node*,r[1-2]*":             "r3n01 gpu7.example.org 10.0.0.1",
		"node0[1-8]":                 "node01 node08",
		"node[15]":                   "node1 node5",
		"node[0-25-9]":               "node0 node1 node2 node5 node9",
		"gpu[6-12]":                  "gpu7.example.org",
		"10":                         "",
		"node[16-99999999999999999]": "node16 node20",
	} {
		s, err := NewHosts([]string{list})
		if err != nil {
			t.Fatal(err)
		}
		got := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !s.Match(host) })
		if strings.Join(got, " ") != want {
			t.Errorf("%s selects %s, want %s", list, got, want)
		}
	}
}

func FuzzRangeMatchesItsExpansion(f *testing.F) {
	f.Add(uint16(0), uint16(1234), uint8(0))
	f.Add(uint16(7), uint16(300), uint8(3))
	f.Add(uint16(0), uint16(99), uint8(1))
	f.Fuzz(func(t *testing.T, first, count uint16, width uint8) {
		from, to := int(first), int(first)+int(count%2000)
		spell := func(n int) string { return fmt.Sprintf("%0*d", int(width%7), n) }
		s, err := NewHosts([]string{"n[" + spell(from) + "-" + spell(to) + "]"})
		if err != nil {
			t.Fatal(err)
		}
		for n := max(from-200, 0); n < to+200; n++ {
			if s.Match("n"+spell(n)) != (from <= n && n <= to) || s.Match("n0"+spell(n)) {
				t.Fatalf("%s-%s is wrong about %s", spell(from), spell(to), spell(n))
			}
		}
	})
}

func TestErrors(t *testing.T) {
	names := []string{"rx_bytes", "tx_bytes", "tx_packets", "link_downed"}
	for globs, want := range map[string]string{
		"tx_byte":           `no counter matches "tx_byte": the nearest are "tx_bytes", "rx_bytes", "tx_packets"`,
		"tx_bytes downed":   `no counter matches "downed": the nearest are "link_downed"`,
		"!*":                "every counter is excluded",
		"tx_[":              "is no name or pattern",
		"tx_[20-15]":        "is no name or pattern",
		"tx_[!0-15]":        "is no name or pattern",
		"tx_bytes,rx_bytes": "no counter matches",
		"!":                 "is no name or pattern",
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
		for _, compile := range []func([]string) (*Selector, error){NewHosts, NewDevices} {
			if s, err := compile([]string{glob}); err == nil {
				s.Match(name)
			}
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
