package query

import (
	"time"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// A PhaseTotal sums up the phases that share a name.
type PhaseTotal struct {
	First  Phase
	Times  int
	Length time.Duration
}

// TotalPhases has a total for each name, in the order in which they first come.
func TotalPhases(phases []Phase) []PhaseTotal {
	return lists.Map(lists.GroupBy(phases, func(p Phase) string { return p.Name }), func(same []Phase) PhaseTotal {
		total := PhaseTotal{First: same[0], Times: len(same)}
		for _, p := range same {
			total.Length += p.End.Sub(p.Start)
		}
		return total
	})
}
