package catalog

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

// The prefixes of counters that are not an RDMA port's own.
const (
	EthtoolPrefix = "eth."
	NetdevPrefix  = "net."
	QPSetPrefix   = "qp."
	DevicePrefix  = "dev."
)

// standardFolder sets the InfiniBand counters apart from a driver's of the same name.
const standardFolder = "counters/"

type counterRow struct {
	driver   string
	patterns []string
	facts    schema.Series
}

var counterRows = sync.OnceValue(func() (all []counterRow) {
	for columns, patterns := range rows("counters.txt", 4) {
		facts := parseForm(columns[3])
		facts.Group, facts.Unit = schema.Group(columns[1]), schema.Unit(columns[2])
		all = append(all, counterRow{columns[0], patterns, facts})
	}
	return all
})

func parseForm(text string) schema.Series {
	facts := schema.Series{Kind: schema.Counter, Bits: 64}
	form, refresh, _ := strings.Cut(text, "/")
	if refresh != "" {
		facts.RefreshNs = must(time.ParseDuration(refresh)).Nanoseconds()
	}
	if form == string(schema.Gauge) {
		facts.Kind = schema.Gauge
	} else if form != "" {
		bits, overflow, _ := strings.Cut(form, "-")
		facts.Bits, facts.Overflow = must(strconv.Atoi(bits)), schema.Overflow(overflow)
	}
	return facts
}

// Describe returns the name, kind, group, unit, width and refresh time of a
// driver's counter, whose name includes any prefix. One that nobody knows is a
// counter of 64 bits.
func (c *Catalog) Describe(driver, name string) schema.Series {
	series := builtIn(driver, withoutScope(name))
	if item, ok := itemTableOf(driver).byName[name]; ok {
		series.Kind, series.Bits, series.Overflow = item.kind, item.bits, overflowOf(item.kind, item.bits)
	}
	series.Counter = name
	c.override(&series)
	return series
}

// DescribeStandard is Describe for a file of counters/ or counters_ext/. The
// port is wide if its traffic counters are known to have 64 bits.
func (c *Catalog) DescribeStandard(driver, name string, wide bool) schema.Series {
	series := builtIn(driver, standardFolder+name)
	if wide && series.Group == schema.Traffic {
		series.Bits, series.Overflow = 64, ""
	}
	series.Counter = name
	c.override(&series)
	return series
}

// IsDefault reports whether a counter is recorded without being named. All are,
// except that ethtool and Cassini have hundreds, of which few matter.
func (c *Catalog) IsDefault(driver, name string) bool {
	switch _, listed := c.entry(name); {
	case listed && strings.HasPrefix(name, EthtoolPrefix):
		return true
	case strings.HasPrefix(name, EthtoolPrefix):
		group := builtIn(driver, name).Group
		return group == schema.Congestion || group == schema.Errors
	case driver == Cassini:
		return listed || builtIn(driver, name).Group != ""
	}
	return true
}

// IsAbsent reports whether value is the driver's way to say that it has none.
func IsAbsent(driver string, value uint64) bool {
	return driver == "ionic" && value == 1<<64-1
}

func builtIn(driver, name string) schema.Series {
	// A driver's * must not reach into another source's names.
	foreign := strings.HasPrefix(name, EthtoolPrefix) || strings.HasPrefix(name, NetdevPrefix)
	for _, row := range counterRows() {
		if (row.driver == driver || row.driver == anyDriver) && (!foreign || !row.isDriversOwn()) && matchesAny(row.patterns, name) {
			return row.facts
		}
	}
	return parseForm("")
}

func (r counterRow) isDriversOwn() bool {
	return r.driver != anyDriver && !strings.HasPrefix(r.patterns[0], EthtoolPrefix)
}

// withoutScope returns the port counter that a per-QP or device counter is like.
func withoutScope(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, QPSetPrefix), DevicePrefix)
}

func overflowOf(kind schema.Kind, bits int) schema.Overflow {
	if kind == schema.Gauge || bits == 0 || bits == 64 {
		return ""
	}
	return schema.Wraps
}
