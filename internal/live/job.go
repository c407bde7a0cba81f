package live

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/loop"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

const (
	// AllPorts is the device of a finding about a host whose ports were added up.
	AllPorts = "(all ports)"
	// Beyond mostPorts each host's ports are added up, and beyond mostBins in a minute the bins get longer.
	// That bounds the memory and time of a search.
	mostPorts, mostBins = 64, 1 << 22
)

// A job holds the bytes in which steps are looked for.
type job struct {
	lanes map[laneKey]*lane
	binNs int64

	diagnosis *Diagnosis
	due       time.Time
}

type laneKey struct{ host, device, counter string }

// plan gives each port's bytes their lane. A change of the bins' length starts the minute anew.
func (j *job) plan(hosts map[string]*host, now time.Time) {
	var tracks []*track
	active := 0
	for _, h := range hosts {
		before := len(tracks)
		for _, p := range h.ports {
			if p.tx != nil && p.rx != nil && !h.repeats(p) && now.Sub(h.freshness(p.tx).Last) < Minute+p.tx.patience() {
				tracks = append(tracks, p.tx, p.rx)
			}
		}
		active += min(len(tracks)-before, 1)
	}
	planned := map[*track]*lane{}
	lanes := map[laneKey]*lane{}
	if len(tracks) > 0 {
		summed, count := len(tracks) > 2*max(mostPorts, active), len(tracks)
		if summed {
			count = 2 * active
		}
		bin := max(loop.Resolution(lists.Map(tracks, func(t *track) time.Duration { return t.Resolution })), time.Millisecond)
		for count*int(Minute/bin) > mostBins {
			bin *= 2
		}
		if int64(bin) != j.binNs {
			j.binNs, j.lanes = int64(bin), nil
		}
		for _, t := range lists.Filter(tracks, func(t *track) bool { return t.Resolution <= bin }) {
			key := laneKey{t.Host, t.Device, t.Counter}
			if summed {
				key.device = AllPorts
			}
			if lanes[key] == nil {
				if lanes[key] = j.lanes[key]; lanes[key] == nil {
					lanes[key] = newLane(j.binNs)
				}
				lanes[key].tracks = nil
			}
			planned[t], lanes[key].tracks = lanes[key], append(lanes[key].tracks, t)
		}
	}
	j.lanes = lanes
	for _, h := range hosts {
		for _, p := range h.ports {
			for _, t := range p.tracks {
				if t.lane != planned[t] {
					t.lane, t.laneNs = planned[t], math.MaxInt64
				}
			}
		}
	}
}

// steps looks for the loop in the minute up to the time that all live hosts have reached. A host
// whose data is merely late would otherwise look silent. One that is stale has no rates from there on.
func (j *job) steps(hosts map[string]*host, now time.Time) *diagnose.Loop {
	keys := slices.SortedFunc(maps.Keys(j.lanes), func(a, b laneKey) int {
		return cmp.Or(selector.CompareNames(a.host, b.host), selector.CompareNames(a.device, b.device), cmp.Compare(a.counter, b.counter))
	})
	var (
		all     []query.Series
		columns []column
		ends    []int64
	)
	first := int64(math.MaxInt64)
	for _, key := range keys {
		l := j.lanes[key]
		s := query.Series{Host: key.host, Device: key.device, Counter: key.counter, Unit: l.tracks[0].Unit}
		live := true
		for _, t := range l.tracks {
			s.LinkBitsPerSecond, s.Simulated = s.LinkBitsPerSecond+t.port.linkBitsPerSecond, s.Simulated || t.Simulated
			live = live && !hosts[key.host].freshness(t).Stale(now)
		}
		from, to := l.known()
		if all, columns = append(all, s), append(columns, column{l.rates, from, to}); live && from < to {
			first, ends = min(first, from), append(ends, to)
		}
	}
	var end int64
	if len(ends) > 0 {
		// A host whose clock is far behind the others' must not hold them back.
		slices.Sort(ends)
		at, _ := slices.BinarySearch(ends, ends[len(ends)/2]-int64(staleAfter)/j.binNs)
		end = ends[at]
	}
	bin := time.Duration(max(j.binNs, 1))
	first = min(max(first, end-int64(Minute/bin)), end)
	return diagnose.StepsIn(all, bin, time.Duration(end-first)*bin, func(yield func(query.GridBlock) bool) {
		const blockBins = 256
		rates := make([][]float64, len(columns))
		for start := first; start < end; start += blockBins {
			for i, c := range columns {
				rates[i] = c.appendRates(rates[i][:0], start, min(start+blockBins, end))
			}
			if !yield(query.GridBlock{Time: time.Unix(0, start*j.binNs), Rates: rates}) {
				return
			}
		}
	})
}

// A column is a lane's ring, and the numbers of the bins in it that are known.
type column struct {
	rates    []float32
	from, to int64
}

func (c column) appendRates(rates []float64, from, to int64) []float64 {
	for number, at := from, int(from%int64(len(c.rates))); number < to; number++ {
		rate := math.NaN()
		if number >= c.from && number < c.to {
			rate = float64(c.rates[at])
		}
		if rates, at = append(rates, rate), at+1; at == len(c.rates) {
			at = 0
		}
	}
	return rates
}
