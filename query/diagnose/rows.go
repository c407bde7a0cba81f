package diagnose

import "github.com/rdmarec/rdmarec/query"

// PortsIn returns the findings about ports in rows that do not come from a capture: those of the kinds
// Congestion, Errors, Setup, Change and Saturated, in that order. Of what is covered it reads the
// hosts, the time, and each recording's host, ports and events.
func PortsIn(covered query.Coverage, rows []query.Row) []Finding {
	d := &Diagnosis{Covered: covered, Ports: summarizePorts(covered, rows)}
	d.comparePorts()
	return d.Findings
}
