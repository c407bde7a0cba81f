package diagnose

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// A fact is a property of a port that its peers should share.
type fact struct {
	// key is its JSON key in schema.Port.
	key   string
	value func(*PortSummary) any
	// ofLink is set if it means nothing while the link is down.
	ofLink bool
	// bySlot is set if the ports of one host may well differ in it, as an unused port is down.
	bySlot bool
}

var setupFacts = []fact{
	{key: "state", bySlot: true, value: func(p *PortSummary) any { return p.State }},
	{key: "bits_per_second", ofLink: true, value: func(p *PortSummary) any { return p.BitsPerSecond }},
	{key: "width", ofLink: true, value: func(p *PortSummary) any { return p.Width }},
	{key: "mtu", ofLink: true, value: func(p *PortSummary) any { return p.MTU }},
	{key: "pci_link", value: func(p *PortSummary) any { return p.PCILink }},
	{key: "firmware", value: func(p *PortSummary) any { return p.Firmware }},
}

// An oddity is one port, or many that are alike, with the facts in which they differ from most peers.
type oddity struct {
	ports       []*PortSummary
	differences []SetupEvidence
}

// findOddSetup finds the ports whose link or firmware differs from the rest.
func (d *Diagnosis) findOddSetup() {
	var (
		oddities []oddity
		check    Check
	)
	reached, all := reaches{}, peerGroups(d.Ports)
	for _, f := range setupFacts {
		var odd [][2]*PortSummary // each with a port that has the usual value
		for _, kin := range all {
			known := lists.Filter(kin, f.isKnown)
			for _, slot := range lists.GroupBy(known, func(p *PortSummary) string { return p.Device }) {
				among := f.among(slot, known)
				usual := f.usual(among)
				if usual == nil {
					check.Uneven = addOnce(check.Uneven, f.key)
				}
				for _, p := range slot {
					if reached.raise(p, portAlone); len(among) > 1 {
						reached.raise(p, portCompared)
					}
					if usual != nil && f.value(p) != f.value(usual) {
						odd = append(odd, [2]*PortSummary{p, usual})
					}
				}
			}
		}
		for _, alike := range lists.GroupBy(odd, func(o [2]*PortSummary) [2]any { return [2]any{f.value(o[0]), f.value(o[1])} }) {
			for _, group := range apart(lists.Map(alike, func(o [2]*PortSummary) *PortSummary { return o[0] })) {
				i := slices.IndexFunc(oddities, func(o oddity) bool { return slices.Equal(o.ports, group) })
				if i < 0 {
					i, oddities = len(oddities), append(oddities, oddity{ports: group})
				}
				oddities[i].differences = append(oddities[i].differences, SetupEvidence{f.key, group[0].Port, alike[0][1].Port})
			}
		}
	}
	for _, o := range oddities {
		f := d.about(Setup, o.ports)
		f.Setup = o.differences
		// The facts are those at the end, so they held only since the last change.
		for _, p := range o.ports {
			if p.Changed.After(f.Start) {
				f.Start = p.Changed
			}
		}
		d.Findings = append(d.Findings, f)
	}
	d.addCheck(Setup, check, reached, len(oddities))
}

func (f fact) isKnown(p *PortSummary) bool {
	return f.value(p) != f.value(&PortSummary{}) && (!f.ofLink || p.State == "" || p.State == "ACTIVE")
}

// among returns the ports to compare with: those of the same name on other hosts, if
// they settle it. That every host has one slower port, as for storage, is no finding.
func (f fact) among(slot, kin []*PortSummary) []*PortSummary {
	if f.bySlot || len(slot) >= fewestForUsual || len(slot) == 2 && f.value(slot[0]) == f.value(slot[1]) {
		return slot
	}
	return kin
}

// usual returns a port with the value that at least two thirds have, or nil.
func (f fact) usual(ports []*PortSummary) *PortSummary {
	most := slices.MaxFunc(lists.GroupBy(ports, f.value), func(a, b []*PortSummary) int { return len(a) - len(b) })
	if 3*len(most) < 2*len(ports) {
		return nil
	}
	return most[0]
}
