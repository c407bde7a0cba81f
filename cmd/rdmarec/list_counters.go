package main

import (
	"cmp"
	"fmt"
	"io"
	"math/bits"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/schema"
)

// A listedCounter is a row of list --counters. In the table, a port without counters gets one that has no name.
type listedCounter struct {
	recorder.CounterListing
	device string
}

var counterColumns = table.Columns[listedCounter]{
	table.Name("device", func(c listedCounter) string { return c.device }),
	table.Figure("counter", "counter", func(c listedCounter) string { return c.Counter }, func(name string) string { return cmp.Or(name, "-") }),
	table.Name("kind", func(c listedCounter) string { return string(c.Kind) }),
	table.Name("unit", func(c listedCounter) string { return string(c.Unit) }),
	table.Name("group", func(c listedCounter) string { return string(c.Group) }),
	table.Field("bits", func(c listedCounter) int { return cmp.Or(c.withSeenWidth().Bits, 64) }),
	table.Fact("overflow", func(c listedCounter) string { return string(c.withSeenWidth().Overflow) }),
	table.Fact("refresh_seconds", func(c listedCounter) time.Duration { return time.Duration(c.RefreshNs) }),
	table.Field("parts", func(c listedCounter) []string { return c.Parts }),
	table.Fact("scale", func(c listedCounter) uint64 { return c.Scale }),
	table.Name("source", func(c listedCounter) string { return c.Source }),
	table.Field("value", listedCounter.value).Shown(">value", func(c listedCounter) string { return fmt.Sprint(cmp.Or[any](c.value(), "-")) }),
	table.Field("saturated", listedCounter.isSaturated),
	table.Field("default", func(c listedCounter) bool { return c.Default }),
	table.Fact("optional", listedCounter.switchState),
	table.Remark("notes", func(c listedCounter) string { return counterNotes(c.CounterListing) }),
}

func printCounters(out io.Writer, format table.Format, ports []recorder.PortListing) error {
	var rows []listedCounter
	for _, port := range ports {
		for _, c := range port.Counters {
			rows = append(rows, listedCounter{c, port.Device})
		}
		if len(port.Counters) == 0 && format == table.Table {
			rows = append(rows, listedCounter{device: port.Device})
		}
	}
	if format == table.Table {
		return counterColumns.Text(rows).Print(out)
	}
	return counterColumns.Write(out, format, rows)
}

// withSeenWidth widens a counter whose value is too large for it. An InfiniBand port does not tell its width, but a value can.
func (c listedCounter) withSeenWidth() listedCounter {
	if c.Overflow == schema.Sticks && c.HasValue && bits.Len64(c.Value/max(c.Scale, 1)) > c.Bits {
		c.Bits, c.Overflow = 64, ""
	}
	return c
}

func (c listedCounter) isSaturated() bool {
	c = c.withSeenWidth()
	return c.HasValue && c.IsSaturated(c.Value)
}

func (c listedCounter) value() any {
	if !c.HasValue {
		return nil
	}
	return c.Value
}

func (c listedCounter) switchState() string {
	if !c.Optional {
		return ""
	}
	return onOrOff(c.CounterListing)
}

func counterNotes(c recorder.CounterListing) string {
	if c.Counter == "" {
		return "no counters"
	}
	notes := []string{simulatedNote(c.Source)}
	if c.HasValue && c.IsSaturated(c.Value) {
		notes = append(notes, "saturated")
	}
	if c.Optional {
		notes = append(notes, optionalNote(c))
	} else if !c.Default {
		notes = append(notes, "only if named")
	}
	if len(c.Parts) > 0 {
		notes = append(notes, recipeNote(c.Series))
	}
	return strings.TrimPrefix(strings.Join(notes, ", "), ", ")
}

func recipeNote(s schema.Series) string {
	sum := strings.Join(s.Parts, " + ")
	if len(s.Parts) > 2 {
		sum = s.Parts[0] + " + ..."
	}
	if s.Scale > 1 {
		return fmt.Sprintf("= %d x %s", s.Scale, sum)
	}
	return "= " + sum
}

func optionalNote(c recorder.CounterListing) string { return "optional, " + onOrOff(c) }

func onOrOff(c recorder.CounterListing) string {
	if c.Off {
		return "off"
	}
	return "on"
}
