package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
)

// A fact is a property of a port that its peers should share. Its value is empty if unknown.
type fact struct {
	name  string
	value func(*port) string
	// ofLink is set if it means nothing while the link is down.
	ofLink bool
	// bySlot is set if the ports of one host may well differ in it, as an unused port is down.
	bySlot bool
}

var facts = []fact{
	{name: "state", bySlot: true, value: func(p *port) string { return plain(p.State) }},
	{name: "link speed", ofLink: true, value: func(p *port) string {
		return ifKnown(p.BitsPerSecond, text.SI(float64(p.BitsPerSecond), "b/s"))
	}},
	{name: "link width", ofLink: true, value: func(p *port) string { return ifKnown(p.Width, text.Counted(p.Width, "lane")) }},
	{name: "MTU", ofLink: true, value: func(p *port) string { return ifKnown(p.MTU, strconv.Itoa(p.MTU)) }},
	{name: "PCIe link", value: func(p *port) string { return plain(p.PCILink) }},
	{name: "firmware", value: func(p *port) string { return plain(p.Firmware) }},
}

func ifKnown[N int | int64](n N, shown string) string {
	if n <= 0 {
		return ""
	}
	return shown
}

// An oddity is a port whose fact is not the usual one.
type oddity struct {
	port         *port
	value, usual string
}

// findOddFacts finds the ports whose link or firmware differs from the rest.
func (r *report) findOddFacts() {
	groups, unusual := r.peerGroups(), map[*finding][]string{}
	for _, f := range facts {
		var odd []oddity
		for _, peers := range groups {
			odd = append(odd, f.oddities(filter(peers, f.isKnown))...)
		}
		for _, alike := range groupBy(odd, func(o oddity) [2]string { return [2]string{o.value, o.usual} }) {
			var ports []*port
			for _, o := range alike {
				ports = append(ports, o.port)
			}
			for _, group := range apart(ports) {
				found := r.find("Setup", group, "", fmt.Sprintf("The %s is %s, where most peers have %s.", f.name, alike[0].value, alike[0].usual))
				unusual[found] = append(unusual[found], f.name)
				found.Title = title(group, "unusual "+some(unusual[found], plain))
			}
		}
	}
}

func (f fact) isKnown(p *port) bool {
	return f.value(p) != "" && (!f.ofLink || p.State == "" || p.State == "ACTIVE")
}

// oddities compares a port with those of its name on other hosts, if there are
// enough: that every host has one slower port, as for storage, is no finding.
func (f fact) oddities(peers []*port) (odd []oddity) {
	for _, slot := range groupBy(peers, func(p *port) string { return p.Device }) {
		usual := ""
		switch {
		case len(slot) >= fewestPeers:
			usual = f.usual(slot)
		case !f.bySlot && (len(slot) == 1 || f.value(slot[0]) != f.value(slot[1])):
			usual = f.usual(peers)
		}
		for _, p := range slot {
			if value := f.value(p); usual != "" && value != usual {
				odd = append(odd, oddity{p, value, usual})
			}
		}
	}
	return odd
}

// usual returns the value that at least two thirds of the ports have, if there is one.
func (f fact) usual(ports []*port) string {
	most := slices.MaxFunc(groupBy(ports, f.value), func(a, b []*port) int { return len(a) - len(b) })
	if 3*len(most) < 2*len(ports) {
		return ""
	}
	return f.value(most[0])
}
