package catalog

import (
	"slices"
	"strconv"
	"sync"

	"github.com/rdmarec/rdmarec/schema"
)

// The portable counters.
const (
	TxBytes   = "tx_bytes"
	RxBytes   = "rx_bytes"
	TxPackets = "tx_packets"
	RxPackets = "rx_packets"
)

// A Recipe says that a portable counter is Scale times the sum of Parts.
type Recipe struct {
	Counter string
	Scale   uint64
	Parts   []string
}

type recipeRow struct {
	driver string
	Recipe
}

var recipeRows = sync.OnceValue(func() (all []recipeRow) {
	for columns, parts := range rows("portable.txt", 3) {
		all = append(all, recipeRow{columns[0], Recipe{columns[1], must(strconv.ParseUint(columns[2], 10, 64)), parts}})
	}
	return all
})

// Recipes returns the best recipe for each portable counter that a port has
// the makings of, and does not have under that very name.
func Recipes(driver string, has func(counter string) bool) []Recipe {
	var recipes []Recipe
	misses := func(counter string) bool { return !has(counter) }
	for _, counter := range []string{TxBytes, RxBytes, TxPackets, RxPackets} {
		best := slices.IndexFunc(recipeRows(), func(r recipeRow) bool {
			return r.Counter == counter && (r.driver == driver || r.driver == anyDriver) && !slices.ContainsFunc(r.Parts, misses)
		})
		if best >= 0 && misses(counter) {
			recipes = append(recipes, recipeRows()[best].Recipe)
		}
	}
	return recipes
}

// Describe returns the portable counter's series, given those of its parts. It
// never wraps, as it adds up its parts' increases, but sticks with a sole part.
func (r Recipe) Describe(parts []schema.Series) schema.Series {
	series := builtIn(anyDriver, r.Counter)
	series.Counter, series.Parts, series.Scale = r.Counter, r.Parts, r.Scale
	for _, part := range parts {
		series.Device, series.Source, series.Stream, series.DriverTime = part.Device, part.Source, part.Stream, part.DriverTime
		series.RefreshNs = max(series.RefreshNs, part.RefreshNs)
	}
	if len(parts) == 1 && parts[0].Overflow == schema.Sticks {
		series.Bits, series.Overflow = parts[0].Bits, schema.Sticks
	}
	return series
}
