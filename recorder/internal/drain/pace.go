package drain

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A pace follows how a feed is read, so that each commit tells of its own time.
type pace struct {
	// latest is the pace of the last reads that were drained.
	latest series.Pace
	// longestNs is the longest interval since the last commit, or 0 if nothing was read.
	longestNs int64
	// readTimes holds the last of some reads' durations. Of the count so far, fresh came since the last commit.
	readTimes    [128]int64
	count, fresh int
}

// notePace keeps a few of the reads' durations, and returns the grain for their times.
// Those of the trial would not do: a read is quicker straight after another.
func (f *feed) notePace(reads []read) grain {
	const most = 32
	p, shortestNs := &f.pace, reads[0].intervalNs
	for i := range reads {
		shortestNs, p.longestNs = min(shortestNs, reads[i].intervalNs), max(p.longestNs, reads[i].intervalNs)
	}
	for i := 0; i < len(reads); i += len(reads)/most + 1 {
		took := reads[i].readNs
		if f.plan.Timing == source.PerValue {
			in := newInput(f.sampler.Layout, source.PerValue, p.count%len(f.plan.Counters))
			_, took = in.when(&reads[i])
		}
		p.readTimes[p.count%len(p.readTimes)] = took
		p.count, p.fresh = p.count+1, p.fresh+1
	}
	// A read's doubt is its time beyond the usual one. Where most reads wait in a NIC's
	// queue, the median would hide that wait, so the usual read is one of the quickest.
	usualNs, medianNs := p.recentReadNs()
	g := grainOf(medianNs, shortestNs)
	_, usualNs = g.round(0, usualNs) // as the rows have it
	p.latest = series.Pace{IntervalNs: reads[len(reads)-1].intervalNs, UsualReadNs: usualNs}
	return g
}

// recentReadNs returns the 5th percentile and the median of the reads since the
// last commit, and if those are few, of some before too.
func (p *pace) recentReadNs() (quick, median int64) {
	const least = 9
	var room [len(p.readTimes)]int64
	last := room[:min(max(p.fresh, least), p.count, len(room))]
	for i := range last {
		last[i] = p.readTimes[(p.count-1-i)%len(room)]
	}
	slices.Sort(last)
	return last[len(last)/20], last[(len(last)-1)/2]
}

// commit returns the pace of the reads since the last call, or false if there were none.
// Where it changed among them the slower one holds, so that none seems to have been missed.
func (p *pace) commit() (series.Pace, bool) {
	since := series.Pace{IntervalNs: p.longestNs, UsualReadNs: p.latest.UsualReadNs}
	wasRead := p.fresh > 0
	p.longestNs, p.fresh = 0, 0
	return since, wasRead
}
