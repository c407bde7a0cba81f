package uverbs

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/internal/usage"
)

// mostItems is what an attribute's 16-bit length can hold. The kernel would
// take more without a word, as if the length had wrapped.
const mostItems = 8191

var errTooMany = usage.Errorf("one read takes at most %d items: select fewer", mostItems)

// parseItems reads a list such as "0-14,128", and returns each item once, in order.
func parseItems(list string) ([]uint64, error) {
	var items []uint64
	for word := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(word, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 64)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 64)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, usage.Errorf("--items takes numbers and rising ranges, such as 0-14,128, not %q", word)
		}
		for i := range min(last-first, mostItems) + 1 {
			items = append(items, first+i)
		}
		slices.Sort(items)
		if items = slices.Compact(items); len(items) > mostItems {
			return nil, errTooMany
		}
	}
	return items, nil
}
