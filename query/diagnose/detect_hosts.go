package diagnose

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/timeline"
)

func (s *subject) byHost() [][]*timeline.Member {
	return lists.GroupBy(s.Members, func(m *timeline.Member) int { return m.HostIndex })
}

// clocks finds the hosts whose clocks are off. Of two hosts, either may be. Where
// most hosts could not be timed even so, the offsets may have been found by chance.
func (s *subject) clocks() (findings []Finding) {
	if stat.Share(s.Hosts, func(host string) bool { return s.judged[host].Lateness }) <= 0.5 {
		return nil
	}
	for _, ports := range s.byHost() {
		if m := ports[0]; math.Abs(m.Clock) >= max(threshold.clock, 2*s.Bin) && !m.ClockUnsure {
			f := s.finding(Clock, s.Span, math.NaN())
			f.Hosts, f.Job.Amount = []string{m.Host}, duration(m.Clock)
			if len(s.Hosts) == 2 {
				f.Hosts = slices.Clone(s.Hosts)
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// unusedPorts finds the hosts that use fewer ports than most, and lack one that most use.
func (s *subject) unusedPorts() (findings []Finding) {
	hosts := s.byHost()
	usual := int(stat.Quantile(lists.Map(hosts, func(ports []*timeline.Member) float64 { return float64(len(ports)) }), 0.51))
	byDevice := lists.GroupBy(s.Members, func(m *timeline.Member) string { return m.Device })
	for _, ports := range hosts {
		if len(ports) >= usual || len(s.Steps) == 0 && len(hosts) < 3 {
			continue
		}
		f, host := s.finding(UnusedPort, s.Span, math.NaN()), ports[0].Host
		for _, users := range byDevice {
			device := users[0].Device
			if 3*len(users) < 2*(len(hosts)-1) || slices.ContainsFunc(ports, func(m *timeline.Member) bool { return m.Device == device }) {
				continue
			}
			// A port that is busy with something else, or was not recorded meanwhile, is not unused.
			i := slices.IndexFunc(s.Others, func(t timeline.Trace) bool { return t.Host == host && t.Device == device })
			if i < 0 || s.Others[i].Bytes(s.Span) < users[0].Bytes(s.Span)/20 {
				f.Devices, f.Ports = append(f.Devices, device), append(f.Ports, Port{host, device})
				f.Job.Missing = i < 0 || !s.Others[i].Knows(timeline.Span{Start: s.Start + s.Length()/4, End: s.End - s.Length()/4})
			}
		}
		if len(f.Ports) > 0 {
			f.Hosts = []string{host}
			findings = append(findings, f)
		}
	}
	return findings
}

// noVerdict says which hosts of a job could not be judged, and why.
func (s *subject) noVerdict(found []Finding) []Finding {
	doubt := func(why Doubt, hosts []string) []Finding {
		f := s.finding(NoVerdict, s.Span, math.NaN())
		f.Hosts, f.Job.Doubt = slices.Clone(hosts), why
		return []Finding{f}
	}
	unsure := lists.Filter(s.Members, func(m *timeline.Member) bool { return m.ClockUnsure })
	unjudged := lists.Filter(s.Hosts, func(host string) bool { return !s.judged[host].Lateness })
	switch {
	case len(unsure) > 0:
		findings := doubt(ClockUnknown, s.Hosts)
		findings[0].Job.OffClocks = lists.Distinct(unsure, func(m *timeline.Member) string { return m.Host })
		return findings
	case len(unjudged) == 0 || hasKind(found, SlowLink) || s.Members[0].Steady && len(s.Hosts) == 1:
	case len(s.Steps) == 0:
		if s.pausesAsAJob() {
			return doubt(NoSteps, s.Hosts)
		}
	case len(s.Hosts) == 1:
		return doubt(OneHost, s.Hosts)
	case s.Tangled:
		return doubt(Tangled, s.Hosts)
	case s.Pipeline != nil && s.Roles < 3:
		return doubt(NoPeers, unjudged)
	default:
		return doubt(TooFewSteps, unjudged)
	}
	return nil
}

// pausesAsAJob reports whether traffic stops and starts again and again, on most ports together. A test between pairs of hosts does not.
func (s *subject) pausesAsAJob() bool {
	const fewest, leastShare = 3, 0.1
	quiets := lists.Filter(s.Quiets(), func(quiet timeline.Span) bool { return quiet.Length() >= 3*s.Bin })
	if len(quiets) < fewest || stat.Sum(lists.Map(quiets, timeline.Span.Length)) < leastShare*s.Length() || s.Members[0].Steady {
		return false
	}
	turns := stat.MedianOf(s.Members, func(m *timeline.Member) float64 { return float64(len(m.Tx)) })
	takingPart := stat.MedianOf(stat.Sample(quiets[1:], 32), func(quiet timeline.Span) float64 {
		before := quiets[slices.Index(quiets, quiet)-1]
		return stat.Share(s.Members, func(m *timeline.Member) bool {
			return m.Bytes(timeline.Span{Start: before.End - s.Bin, End: quiet.Start}) > 0
		})
	})
	sends := s.Members[0].Tx
	oneWay := stat.Share(sends, func(t timeline.Transfer) bool {
		_, received := s.Members[0].Rx.During(t.Span)
		return received < float64(t.Bytes)/5
	}) > 0.9
	return takingPart > 0.7 || turns > 4*float64(len(s.Hosts)) || !oneWay && turns >= float64(len(s.Hosts))
}
