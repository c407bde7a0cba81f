package peers

import (
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// CountsErrors reports whether a series counts errors, as opposed to what FEC put right.
func CountsErrors(s query.Series) bool {
	return s.Group == schema.Errors && !countsCorrections(reading{Row: &query.Row{Series: s}})
}
