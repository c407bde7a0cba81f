package query

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/schema"
)

// sortedTracks puts the groups that matter first, and then goes by name. Recordings stay in time order.
func (p *plan) sortedTracks() []*track {
	// Comparing names takes long, so each gets its place in the alphabet just once.
	places := map[string]int32{}
	for _, t := range p.tracks {
		places[t.Host], places[t.Device], places[t.Counter] = 0, 0, 0
	}
	for i, name := range slices.SortedFunc(maps.Keys(places), selector.CompareNames) {
		places[name] = int32(i)
	}
	type key struct{ group, host, device, counter, index int32 }
	keys := lists.Map(p.tracks, func(t *track) key {
		return key{int32(rank(t.Group)), places[t.Host], places[t.Device], places[t.Counter], int32(t.index)}
	})
	slices.SortFunc(keys, func(a, b key) int {
		return int(cmp.Or(a.group-b.group, a.host-b.host, a.device-b.device, a.counter-b.counter, a.index-b.index))
	})
	return lists.Map(keys, func(k key) *track { return p.tracks[k.index] })
}

var rankedGroups = [...]schema.Group{schema.Traffic, schema.Congestion, schema.Errors, schema.Corrections}

func rank(group schema.Group) int {
	if i := slices.Index(rankedGroups[:], group); i >= 0 {
		return i
	}
	return len(rankedGroups)
}
