package selector

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestHostListIsWrittenAsSlurmDoes(t *testing.T) {
	for names, want := range map[string]string{
		"node3 node1 node2 node8 node1": "node[1-3,8]",
		"n09 n10 n08 n9":                "n[9,08-10]",
		"r1n1.x r1n2.x r2n1.x login":    "login,r1n[1-2].x,r2n1.x",
		"a*1 a*2 b,c":                   `a\*[1-2],b\,c`,
	} {
		if got := HostList(strings.Fields(names)); got != want {
			t.Errorf("%s: got %s, want %s", names, got, want)
		}
	}
}

func TestHostListSelectsJustItsHosts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	name := func() (s string) {
		const letters = `nn0001299-*?[],! `
		for range 1 + random.IntN(4) {
			s += string(letters[random.IntN(len(letters))])
		}
		return s
	}
	for range 300 {
		var names []string
		for range 40 {
			names = append(names, name())
		}
		list := HostList(names[:20])
		hosts, err := NewHosts([]string{list})
		if err != nil {
			t.Fatalf("%s: %v", list, err)
		}
		for _, name := range names {
			if hosts.Match(name) != slices.Contains(names[:20], name) {
				t.Fatalf("%q is wrong about %q", list, name)
			}
		}
	}
}
