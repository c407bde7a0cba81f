package diagnose

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// A host is its selected recordings, and the time from the first to the last.
type host struct {
	name       string
	recordings []query.Recording
	start, end time.Time
}

func hostsOf(covered query.Coverage) []host {
	byName := map[string]host{}
	for _, own := range lists.GroupBy(covered.Recordings, func(r query.Recording) string { return r.Host }) {
		last := slices.MaxFunc(own, func(a, b query.Recording) int { return a.End.Compare(b.End) })
		byName[last.Host] = host{last.Host, own, own[0].Start, last.End}
	}
	return lists.Map(covered.Hosts, func(name string) host { return byName[name] })
}

// aboutHosts starts a finding about whole hosts.
func (d *Diagnosis) aboutHosts(kind Kind, hosts []host) Finding {
	f := d.about(kind, nil)
	for _, h := range hosts {
		f.Hosts = append(f.Hosts, h.name)
		f.Simulated = f.Simulated || slices.ContainsFunc(h.recordings, func(r query.Recording) bool { return r.Simulated })
	}
	return f
}

// findGaps finds what the capture itself lacks.
func (d *Diagnosis) findGaps() {
	hosts := hostsOf(d.Covered)
	add := func(gap GapEvidence, with []host) {
		if len(with) > 0 {
			f := d.aboutHosts(Gaps, with)
			f.Gap = &gap
			d.Findings = append(d.Findings, f)
		}
	}
	where := func(applies func(query.Recording) bool) []host {
		return lists.Filter(hosts, func(h host) bool { return slices.ContainsFunc(h.recordings, applies) })
	}
	add(lostSamples(hosts, d.Ports))
	// The first files may have been deleted to keep the capture small, which leaves no gap.
	add(GapEvidence{Cause: MissingFiles}, where(func(r query.Recording) bool { return r.MissingFiles() > 0 && r.MissingFiles() >= r.Files[0].Number }))
	add(GapEvidence{Cause: NoEnd}, where(func(r query.Recording) bool { return !r.Ended && !r.Running }))
	for _, together := range periodsOf(hosts) {
		add(GapEvidence{Cause: ShortRecording}, d.shortHosts(together))
	}
}

func lostSamples(hosts []host, ports []*PortSummary) (GapEvidence, []host) {
	selected, lapsed := map[Port]bool{}, map[string]bool{}
	for _, p := range ports {
		selected[p.Name()] = true
	}
	gapped, _ := noted(ports, query.NoteGaps)
	for _, p := range gapped {
		lapsed[p.Host] = true
	}
	gap := GapEvidence{Cause: LostSamples}
	var with []host
	for _, h := range hosts {
		var c schema.Counts
		for _, r := range h.recordings {
			for _, s := range r.Streams {
				if selected[Port{h.name, s.Device}] {
					c = c.Add(s.Counts)
				}
			}
		}
		if lapsed[h.name] || c.LacksSamples() {
			with, gap.Counts = append(with, h), gap.Counts.Add(c)
		}
	}
	return gap, with
}

// A period is hosts whose recordings follow each other with no long pause.
type period struct {
	hosts      []host
	start, end time.Time
}

func periodsOf(hosts []host) (all []period) {
	const longestPause = time.Minute
	for _, h := range slices.SortedStableFunc(slices.Values(hosts), func(a, b host) int { return a.start.Compare(b.start) }) {
		if len(all) == 0 || h.start.Sub(all[len(all)-1].end) > longestPause {
			all = append(all, period{start: h.start})
		}
		s := &all[len(all)-1]
		if s.hosts = append(s.hosts, h); h.end.After(s.end) {
			s.end = h.end
		}
	}
	return all
}

// findStrayClocks finds the hosts that were recorded at another time than most, and
// leaves their time out of what is covered. If no time has the most hosts, it names none.
func (d *Diagnosis) findStrayClocks() {
	all := periodsOf(hostsOf(d.Covered))
	// A clock that was never set counts from 1970, and cannot be the right one.
	weight := func(s period) int {
		if s.start.Year() < 2000 {
			return 0
		}
		return len(s.hosts)
	}
	main := slices.MaxFunc(all, func(a, b period) int { return weight(a) - weight(b) })
	if len(lists.Filter(all, func(s period) bool { return weight(s) == weight(main) })) > 1 {
		return
	}
	for _, s := range all {
		if !s.start.Equal(main.start) {
			f := d.aboutHosts(Clock, s.hosts)
			f.Start, f.End, f.Apart = s.start, s.end, s.start.Sub(main.start)
			d.Findings = append(d.Findings, f)
		}
	}
	d.Covered.Start, d.Covered.End = d.within(main)
}

// within returns the part of a period that is covered.
func (d *Diagnosis) within(p period) (start, end time.Time) {
	return slices.MaxFunc([]time.Time{p.start, d.Covered.Start}, time.Time.Compare), slices.MinFunc([]time.Time{p.end, d.Covered.End}, time.Time.Compare)
}

// shortHosts returns those that lack more at either end than the launch of a job explains.
func (d *Diagnosis) shortHosts(s period) []host {
	s.start, s.end = d.within(s)
	slack := max(s.end.Sub(s.start)/10, 5*time.Second)
	return lists.Filter(s.hosts, func(h host) bool { return h.start.Sub(s.start) > slack || s.end.Sub(h.end) > slack })
}
