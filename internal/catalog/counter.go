package catalog

import (
	"cmp"
	"strings"

	"github.com/rdmarec/rdmarec/schema"
)

// The prefixes of counters that are not an RDMA port's own.
const (
	EthtoolPrefix = "eth."
	NetdevPrefix  = "net."
	QPSetPrefix   = "qp."
	DevicePrefix  = "dev."
)

// MemberMark stands before the name of a bond's member, as in eth.rx_pause@eth0.
const MemberMark = "@"

// standardFolder sets the InfiniBand counters apart from a driver's of the same name.
const standardFolder = "counters/"

// Describe returns the name, kind, group, unit, width and refresh time of a
// driver's counter, whose name includes any prefix. One that nobody knows is a
// counter of 64 bits, with the group and unit that its name makes plain.
func (c *Catalog) Describe(driver, name string) schema.Series {
	series := builtIn(driver, withoutScope(name))
	series.Counter = name
	c.override(&series)
	return series
}

// DescribeStandard is Describe for a file of counters/ or counters_ext/. The
// port is wide if its traffic counters are known to have 64 bits.
func (c *Catalog) DescribeStandard(driver, name string, wide bool) schema.Series {
	series := builtIn(driver, standardFolder+name)
	if wide && series.Group == schema.Traffic && series.Overflow == schema.Sticks {
		series.Bits, series.Overflow = 64, ""
	}
	series.Counter = name
	c.override(&series)
	return series
}

// linkHealth matches the statistics that are recorded by default even if they have no group.
var linkHealth = expand(EthtoolPrefix + "*{pause,pfc,xon,xoff,discard,crc,fcs_err,fec_}*")

// IsDefault reports whether a counter is recorded without being named. All are,
// except that ethtool and Cassini have hundreds, of which few matter.
func (c *Catalog) IsDefault(driver, name string) bool {
	switch _, listed := c.entry(name); {
	case listed && strings.HasPrefix(name, EthtoolPrefix):
		return true
	case strings.HasPrefix(name, EthtoolPrefix):
		group := builtIn(driver, withoutScope(name)).Group
		return group == schema.Congestion || group == schema.Errors || group == schema.Corrections || matchesAny(linkHealth, withoutScope(name))
	case driver == Cassini:
		known := lookUp(driver, name)
		return listed || known.listed && known.Group != ""
	}
	return true
}

// IsAbsent reports whether value is the driver's way to say that it has none.
func IsAbsent(driver string, value uint64) bool {
	return driver == "ionic" && value == 1<<64-1
}

// Complete gives a stored series the group and unit that it lacks, as they are
// known today. The driver may be "". All else stays as it was recorded, and so
// does a series that was recorded as another kind than the catalogue's.
func Complete(driver string, series *schema.Series) {
	if series.Source == schema.SourceSim || series.Source == schema.SourceHost || series.Group != "" && series.Unit != "" {
		return
	}
	known := lookUp(driver, withoutScope(series.Counter))
	if standard := lookUp(driver, standardFolder+series.Counter); standard.listed && !known.listed {
		known = standard
	}
	if (known.Kind == schema.Gauge) == (series.Kind == schema.Gauge) {
		series.Group, series.Unit = cmp.Or(series.Group, known.Group), cmp.Or(series.Unit, known.Unit)
	}
}

// withoutScope returns the port counter that the counter of a per-QP set, a
// whole device or a bond's member is like.
func withoutScope(name string) string {
	if strings.HasPrefix(name, EthtoolPrefix) {
		name, _, _ = strings.Cut(name, MemberMark)
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, QPSetPrefix), DevicePrefix)
}

func overflowOf(kind schema.Kind, bits int) schema.Overflow {
	if kind == schema.Gauge || bits == 0 || bits == 64 {
		return ""
	}
	return schema.Wraps
}
