package peers

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/schema"
)

// A fact is a property of a port that its peers should share.
type fact struct {
	// key is its JSON key in schema.Port.
	key   string
	value func(*Port) any
	// ofLink is set if it means nothing while the link is down.
	ofLink bool
	// bySlot is set if the ports of one host may well differ in it, as an unused port is down.
	bySlot bool
}

var facts = []fact{
	{key: "state", bySlot: true, value: func(p *Port) any { return p.State }},
	{key: "bits_per_second", ofLink: true, value: func(p *Port) any { return p.BitsPerSecond }},
	{key: "width", ofLink: true, value: func(p *Port) any { return p.Width }},
	{key: "mtu", ofLink: true, value: func(p *Port) any { return p.MTU }},
	{key: "pci_link", value: func(p *Port) any { return p.PCILink }},
	{key: "firmware", value: func(p *Port) any { return p.Firmware }},
}

// An Oddity is one port, or many that are alike, with the facts in which they differ from most peers.
type Oddity struct {
	Ports       []*Port
	Differences []Difference
}

// A Difference is one such fact. Its fields are those of diagnose.SetupEvidence.
type Difference struct {
	Fact       string
	Odd, Usual schema.Port
}

// Oddities returns the ports whose link or firmware differs from the rest.
func Oddities(ports []*Port) (oddities []Oddity, check Check) {
	reached, all := reaches{}, groups(ports)
	for _, f := range facts {
		var odd [][2]*Port // each with a port that has the usual value
		for _, kin := range all {
			known := lists.Filter(kin, f.isKnown)
			for _, slot := range lists.GroupBy(known, func(p *Port) string { return p.Device }) {
				among := f.among(slot, known)
				usual := f.usual(among)
				if usual == nil {
					check.Uneven = addOnce(check.Uneven, f.key)
				}
				for _, p := range slot {
					if reached.raise(p, alone); len(among) > 1 {
						reached.raise(p, compared)
					}
					if usual != nil && f.value(p) != f.value(usual) {
						odd = append(odd, [2]*Port{p, usual})
					}
				}
			}
		}
		for _, alike := range lists.GroupBy(odd, func(o [2]*Port) [2]any { return [2]any{f.value(o[0]), f.value(o[1])} }) {
			for _, group := range apart(lists.Map(alike, func(o [2]*Port) *Port { return o[0] })) {
				i := slices.IndexFunc(oddities, func(o Oddity) bool { return slices.Equal(o.Ports, group) })
				if i < 0 {
					i, oddities = len(oddities), append(oddities, Oddity{Ports: group})
				}
				oddities[i].Differences = append(oddities[i].Differences, Difference{f.key, group[0].Port, alike[0][1].Port})
			}
		}
	}
	reached.count(ports, &check)
	return oddities, check
}

func (f fact) isKnown(p *Port) bool {
	return f.value(p) != f.value(&Port{}) && (!f.ofLink || p.State == "" || p.State == "ACTIVE")
}

// among returns the ports to compare with: those of the same name on other hosts, if
// they settle it. That every host has one slower port, as for storage, is no finding.
func (f fact) among(slot, kin []*Port) []*Port {
	if f.bySlot || len(slot) >= fewestForUsual || len(slot) == 2 && f.value(slot[0]) == f.value(slot[1]) {
		return slot
	}
	return kin
}

// usual returns a port with the value that at least two thirds have, or nil.
func (f fact) usual(ports []*Port) *Port {
	most := slices.MaxFunc(lists.GroupBy(ports, f.value), func(a, b []*Port) int { return len(a) - len(b) })
	if 3*len(most) < 2*len(ports) {
		return nil
	}
	return most[0]
}
