package query

import (
	"cmp"
	"slices"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
)

// A link is what a device sends over: its own, or for a per-QP set its port's.
type link struct {
	device string
	speeds series.Link
	perQP  bool
}

var noLink link

// linksOf returns the link of each device.
func linksOf(facts samples.Facts) map[string]*link {
	links := map[string]*link{}
	for _, port := range facts.Ports {
		own := &link{port.Device, facts.Links[port.Device], port.QPSet != nil}
		if set := port.QPSet; set != nil {
			if own.device = set.Port; facts.Links[set.Port].At(0).BitsPerSecond > 0 {
				own.speeds = facts.Links[set.Port]
			}
		}
		links[port.Device] = own
	}
	return links
}

// then returns the link with the speeds of a later recording, which starts at startNs.
func (l link) then(later *link, startNs int64) *link {
	if len(l.speeds) == 0 {
		return later
	}
	l.speeds = slices.Clip(l.speeds) // other series of the port share them
	for _, speed := range later.speeds {
		speed.FromNs = max(speed.FromNs, startNs)
		l.speeds = l.speeds.With(speed)
	}
	return new(l)
}

// setLink adds up the speeds of the members' links, each once, unless the user has given a speed for all.
func (p *plan) setLink(t *track) {
	var links []series.Link
	counted := map[[2]string]bool{}
	for _, port := range t.ports {
		key, speeds := [2]string{port.first.Recording.Host, cmp.Or(port.link.device, port.first.Series.Device)}, port.link.speeds
		if speed := p.capture.linkBitsPerSecond; speed > 0 {
			speeds = series.Link{{BitsPerSecond: speed}}
		}
		if !counted[key] {
			counted[key], links = true, append(links, speeds)
		}
	}
	t.link = series.SumLinks(links)
	if t.LinkBitsPerSecond = t.link.At(t.members[0].StartNs).BitsPerSecond; len(t.link) < 2 {
		return
	}
	var whole series.MeanSpeed
	t.speedBySlot = map[int]*series.MeanSpeed{}
	for _, s := range p.time.During(t.running()) {
		if t.speedBySlot[s.Slot] == nil {
			t.speedBySlot[s.Slot] = new(series.MeanSpeed)
		}
		whole.Add(t.link, s.StartNs, s.EndNs)
		t.speedBySlot[s.Slot].Add(t.link, s.StartNs, s.EndNs)
	}
	if len(t.speedBySlot) > 0 {
		t.LinkBitsPerSecond = whole.BitsPerSecond()
	}
}
