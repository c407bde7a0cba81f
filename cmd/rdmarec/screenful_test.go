package main

import (
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
)

func TestDiffAndBurstsOfManyHostsFitAScreen(t *testing.T) {
	before := fleettest.Fleet{Hosts: 40, Ports: 1}.Write(t)
	after := fleettest.Fleet{Hosts: 40, Ports: 1, NIC: fleettest.On(33, 0, func(n *fleettest.NIC) { n.Tx = fleettest.Steady(150 * fleettest.Gbps) })}.Write(t)
	for _, args := range [][]string{{"diff", before, after}, {"bursts", after}} {
		printed := func(more ...string) string {
			var out strings.Builder
			root := newRootCommand()
			root.SetOut(&out)
			root.SetArgs(append(args, more...))
			if err := root.Execute(); err != nil {
				t.Fatal(err)
			}
			return out.String()
		}
		brief := printed()
		if t.Log(brief); strings.Count(brief, "\n") > 40 || !strings.Contains(brief, "node33") {
			t.Errorf("%s is too long, or leaves out the odd host", args[0])
		}
		if !strings.Contains(printed("--all"), "node40") {
			t.Errorf("%s --all leaves out a host", args[0])
		}
	}
}
