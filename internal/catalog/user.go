package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/schema"
)

// A Catalog is the user's own table, laid over the built-in ones. A nil
// Catalog has only those.
type Catalog struct {
	entries   map[string]entry
	itemNames map[uint64]string
	// path and lines say where each entry was written.
	path  string
	lines map[string]int
}

// An entry is a row of the user's table. What it leaves blank is zero.
type entry struct {
	name       string
	item       uint64
	hasItem    bool
	kind       schema.Kind
	bits       int
	unit       schema.Unit
	refresh    time.Duration
	hasRefresh bool
	group      schema.Group
	overflow   schema.Overflow
}

// Apply lays the user's table over a series that was recorded without it: it
// names an item_N, and replaces the facts that the table gives. It reports
// whether the table has the series.
func (c *Catalog) Apply(series *schema.Series) bool {
	series.Counter = c.Rename(series.Counter)
	return c.override(series)
}

// Rename returns the user's name for an item_N, and any other name as it is.
func (c *Catalog) Rename(counter string) string {
	if number, ok := unnamedItemNumber(counter); ok && c != nil {
		return cmp.Or(c.itemNames[number], counter)
	}
	return counter
}

// Unmatched returns a warning for each of the first few rows of the user's table
// that apply to none of the counters, with the nearest name.
func (c *Catalog) Unmatched(counters []string) (warnings []string) {
	if c == nil || len(counters) == 0 {
		return nil
	}
	present := map[string]bool{}
	for _, counter := range counters {
		present[c.Rename(counter)], present[withoutScope(counter)] = true, true
	}
	unmatched := slices.DeleteFunc(slices.Collect(maps.Keys(c.entries)), func(name string) bool { return present[name] })
	slices.SortFunc(unmatched, func(a, b string) int { return c.lines[a] - c.lines[b] })
	const most = 3
	for _, name := range unmatched[:min(most, len(unmatched))] {
		warnings = append(warnings, fmt.Sprintf("catalog %s: line %d: no counter is called %q: the nearest is %q",
			c.path, c.lines[name], name, selector.Nearest(name, counters, 1)[0]))
	}
	if more := len(unmatched) - most; more > 0 {
		warnings[most-1] += fmt.Sprintf("; %d of the rows below it match nothing either", more)
	}
	return warnings
}

func (c *Catalog) entry(name string) (entry, bool) {
	if c == nil {
		return entry{}, false
	}
	e, ok := c.entries[name]
	if !ok {
		e, ok = c.entries[withoutScope(name)]
	}
	return e, ok
}

func (c *Catalog) override(s *schema.Series) bool {
	e, ok := c.entry(s.Counter)
	if !ok {
		return false
	}
	s.Kind, s.Unit, s.Group = cmp.Or(e.kind, s.Kind), cmp.Or(e.unit, s.Unit), cmp.Or(e.group, s.Group)
	if e.hasRefresh {
		s.RefreshNs = e.refresh.Nanoseconds()
	}
	// A portable counter's width follows from how the recorder added it up.
	if len(s.Parts) > 0 {
		return true
	}
	s.Bits = cmp.Or(e.bits, s.Bits)
	if usual := overflowOf(s.Kind, s.Bits); usual == "" {
		s.Overflow = ""
	} else {
		s.Overflow = cmp.Or(e.overflow, s.Overflow, usual)
	}
	return true
}
