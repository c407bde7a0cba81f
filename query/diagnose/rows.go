package diagnose

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/peers"
	"github.com/rdmarec/rdmarec/query"
)

// PortsIn returns the findings about ports in rows that do not come from a capture: those of the kinds
// Congestion, Errors, Setup, Change and Saturated, in that order. Of what is covered it reads the
// hosts, the time, and each recording's host, ports and events.
func PortsIn(covered query.Coverage, rows []query.Row) []Finding {
	d := &Diagnosis{Covered: covered, Checks: map[Kind]Check{}}
	ports := peers.Ports(covered, rows)
	d.findOutliers(ports)
	d.findOddSetup(ports)
	d.findChanges(ports)
	d.findSaturation(ports)
	slices.SortStableFunc(d.Findings, func(a, b Finding) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
	return d.Findings
}
