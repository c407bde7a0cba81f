package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/show"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/schema"
)

// fewestPeers is the least number of ports among which one can be a third or less.
const fewestPeers = 3

// A contrast is one counter on the ports that stand out in it, and on their peers.
// Each list has the highest mean rate first.
type contrast struct{ outliers, rest []*series }

// findOutliers finds the ports that stand out from their peers in congestion or errors.
func (r *report) findOutliers() {
	var contrasts []contrast
	var usual, peerless []*series
	for _, peers := range r.peerGroups() {
		for _, same := range groupBy(witnesses(peers), (*series).counter) {
			if len(same) < fewestPeers {
				peerless = append(peerless, same...)
				continue
			}
			c := compare(same)
			if usual = append(usual, c.rest...); len(c.outliers) > 0 {
				contrasts = append(contrasts, c)
			}
		}
	}
	slices.SortStableFunc(contrasts, func(a, b contrast) int {
		return cmp.Or(cmp.Compare(a.outliers[0].Group, b.outliers[0].Group), cmp.Compare(b.ratio(b.outliers[0]), a.ratio(a.outliers[0])))
	})
	for _, c := range contrasts {
		r.describeContrast(c)
	}
	for _, own := range groupBy(filter(peerless, countedErrors), func(s *series) *port { return s.port }) {
		r.find("Errors", portsWith(own), "errors were counted", some(own, describeRise)+". There are too few peers to tell whether that is usual.")
	}
	if len(usual) == 0 {
		r.note("No port was compared with others in congestion or errors: that takes %d busy ports of one kind with such counters.", fewestPeers)
	}
	if errors := filter(usual, countedErrors); len(errors) > 0 {
		r.note("Errors rose without standing out from peers: %s.", where(errors))
	}
}

func countedErrors(s *series) bool {
	return s.Group == schema.Errors && s.increase() > 0 && !countsCorrections(s)
}

func describeRise(s *series) string {
	rise := plain(s.Counter) + " rose by " + show.Delta(s.Unit, s.Delta)
	if s.isTime() {
		rise += " (" + show.Rate(&s.Series, s.Mean) + " of the time)"
	}
	return rise
}

// witnesses returns the congestion and error counters that say something about
// their ports. Those that stood still on a port with next to no traffic do not.
func witnesses(peers []*port) []*series {
	busiest := 0.0
	for _, p := range peers {
		busiest = max(busiest, p.traffic())
	}
	return seriesOf(peers, func(s *series) bool {
		return s.isTrouble() && s.Seconds > 0 && (s.Mean > 0 || s.port.traffic() >= busiest/100)
	})
}

// compare sets apart those far above what two thirds of the ports stay at or under.
func compare(same []*series) contrast {
	slices.SortStableFunc(same, func(a, b *series) int { return cmp.Compare(b.Mean, a.Mean) })
	usual := same[len(same)/3].Mean
	var c contrast
	for _, s := range same {
		if standsOut(s, usual) {
			c.outliers = append(c.outliers, s)
		} else {
			c.rest = append(c.rest, s)
		}
	}
	return c
}

// standsOut asks for a rate far above the usual, and for an increase too large to be chance.
func standsOut(s *series, usual float64) bool {
	factor, least := 5.0, 100.0
	switch {
	case s.isTime():
		least = s.Full() / 1000 // a millisecond
	case countsCorrections(s):
		factor, least = 1000, 1000
	case s.Group == schema.Errors && usual == 0:
		least = 1
	case s.Group == schema.Errors:
		least = 20
	}
	return s.Mean > factor*usual && s.increase() >= least
}

// countsCorrections reports whether s counts what FEC put right, which sound links do too, at very different rates.
func countsCorrections(s *series) bool {
	return strings.Contains(s.Counter, "corrected") && !strings.Contains(s.Counter, "uncorrected")
}

// ratio returns how many times the median of the rest an outlier's rate is.
func (c contrast) ratio(s *series) float64 { return s.Mean / c.rest[len(c.rest)/2].Mean }

func (r *report) describeContrast(c contrast) {
	topic, claim := "Congestion", "more congestion than on other ports"
	if c.outliers[0].Group == schema.Errors {
		topic, claim = "Errors", "more errors than on other ports"
	}
	for _, group := range apart(c.outliers) {
		worst := group[0]
		detail := describeRise(worst)
		if len(group) > 1 {
			detail += " on the worst of these, " + worst.port.name()
		}
		peers := text.Counted(len(c.rest), "peer")
		switch ratio := c.ratio(worst); {
		case c.rest[0].Mean == 0:
			detail += ", and not at all on " + peers + "."
		case math.IsInf(ratio, 0):
			detail += ", and not at all on at least half of " + peers + "."
		default:
			detail += fmt.Sprintf(", at %s times the median rate of %s.", text.Count(int64(min(math.Round(ratio), 1e18))), peers)
		}
		f := r.find(topic, portsWith(group), claim, detail)
		f.counter = cmp.Or(f.counter, worst.Counter)
	}
}
