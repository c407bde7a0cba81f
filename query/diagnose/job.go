package diagnose

import (
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/loop"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// JobEvidence is the evidence of a finding about the job's steps.
type JobEvidence struct {
	// It showed in Steps of the loop's OfSteps steps.
	Steps, OfSteps int
	// Amount is how late a host joins, how long a stall held the job up, how
	// much longer the steps became, or how far a clock is ahead.
	Amount time.Duration
	// Lost is the time that the job lost by it in all.
	Lost time.Duration
	// Hang is set for a stall after which the loop never went on.
	Hang bool
	// Links are those of which one is slow. It carries at most Rate, where its peers reach
	// PeerRate, in bytes a second. A link with no host stands for that device on any host.
	Links          []Link
	Rate, PeerRate float64
	// Claimed is set if PeerRate is the link speed that the peers claim, as back-pressure holds them to Rate too.
	Claimed bool
	// Moved lists the congestion and error counters that rose with it, the most telling first.
	Moved []query.Row
	// Clock is the kernel's own view of a clock that is off, if it was recorded.
	Clock *schema.Clock
	// Unseen is set if the hosts that look at fault may only be waiting for one whose bytes were not read. The
	// finding's Hosts then include those that the selection left out, or are empty if a file was unreadable.
	Unseen bool

	needsAllHosts bool
}

// A Link is a port, in one or both directions.
type Link struct {
	Port
	Tx, Rx bool
}

var loopKinds = map[loop.Kind]Kind{loop.LateHost: LateHost, loop.SlowLink: SlowLink, loop.Stall: Stall, loop.Slowdown: Slowdown, loop.Clock: Clock}

// finding describes what was found in a job that took jobNs.
func (l *Loop) finding(found loop.Finding, jobNs int64) Finding {
	f := Finding{
		Kind: loopKinds[found.Kind], Hosts: found.Hosts, Start: time.Unix(0, found.StartNs), End: time.Unix(0, found.EndNs),
		Cost: min(found.LostNs/float64(jobNs), 1), Simulated: l.Simulated,
		Job: &JobEvidence{
			Steps: found.Steps, OfSteps: len(l.Steps), Amount: time.Duration(found.Ns), Lost: time.Duration(found.LostNs),
			needsAllHosts: found.NeedsAllHosts, Hang: found.Hang, Rate: found.Rate, PeerRate: found.PeerRate, Claimed: found.Claimed,
		},
	}
	if f.Kind == Clock {
		f.Cost = math.NaN()
	}
	var links []Link
	for _, lane := range found.Links {
		port := Port{lane.Host, lane.Device}
		i := slices.IndexFunc(links, func(link Link) bool { return link.Port == port })
		if i < 0 {
			i, links = len(links), append(links, Link{Port: port})
		}
		links[i].Tx, links[i].Rx = links[i].Tx || !lane.Receives, links[i].Rx || lane.Receives
	}
	f.setLinks(links)
	return f
}

// setLinks makes the finding be about these links, if there are any.
func (f *Finding) setLinks(links []Link) {
	if f.Job.Links = links; len(links) == 0 {
		return
	}
	f.Hosts, f.Devices, f.Ports = nil, nil, nil
	for _, link := range links {
		if !slices.Contains(f.Devices, link.Device) {
			f.Devices = append(f.Devices, link.Device)
		}
		if link.Host == "" {
			continue
		}
		if f.Ports = append(f.Ports, link.Port); !slices.Contains(f.Hosts, link.Host) {
			f.Hosts = append(f.Hosts, link.Host)
		}
	}
}

// allowForUnseen widens the findings that a host which was not read could explain. If the selection leaves out
// more than a few hosts, it is taken to pick one job from a larger cluster.
func (l *Loop) allowForUnseen(c *query.Capture, covered query.Coverage) {
	const few = 3
	damaged := len(c.Problems()) > 0
	for i := range l.Findings {
		f := &l.Findings[i]
		if !f.Job.needsAllHosts {
			continue
		}
		unseen := lists.Distinct(lists.Filter(c.Recordings(), func(r query.Recording) bool {
			return r.Start.Before(f.End) && r.End.After(f.Start) && !slices.Contains(covered.Hosts, r.Host)
		}), func(r query.Recording) string { return r.Host })
		if f.Job.Unseen = damaged || len(unseen) > 0 && len(unseen) <= few; !f.Job.Unseen {
			continue
		}
		l.forgetLast(f.Hosts)
		if f.Hosts, f.Ports = append(f.Hosts, unseen...), nil; damaged {
			f.Hosts = nil
		}
	}
}

// forgetLast takes back that these hosts joined any step last.
func (l *Loop) forgetLast(hosts []string) {
	for i, s := range l.Steps {
		if slices.Contains(hosts, s.LastHost) {
			l.Steps[i] = Step{Start: s.Start, End: s.End, Network: s.Network, Bytes: s.Bytes}
		}
	}
	for i, h := range l.Hosts {
		if slices.Contains(hosts, h.Name) {
			l.Hosts[i].Last, l.Hosts[i].Wait = 0, 0
		}
	}
}
