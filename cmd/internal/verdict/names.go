package verdict

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
	"github.com/rdmarec/rdmarec/schema"
)

// Name makes a name from a capture fit to show.
func Name(name string) string { return text.Shorten(name, 200) }

// PortName writes a port as "node1 mlx5_0/1".
func PortName(p diagnose.Port) string { return Name(p.Host) + " " + Name(p.Device) }

// MostNamed is the longest list that [Some] writes in full.
const MostNamed = 5

// Some lists a few items: "a, b and c". Of many, it lists three and counts the rest.
func Some[T any](items []T, name func(T) string) string {
	if len(items) > MostNamed {
		return strings.Join(lists.Map(items[:3], name), ", ") + " and " + text.Count(int64(len(items)-3)) + " more"
	}
	return listed(lists.Map(items, name))
}

func listed(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

// verb returns the form that goes with n things.
func verb(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// A Fact says how to write a property of a port. Its value is empty if unknown.
type Fact struct {
	key, Name string
	Value     func(schema.Port) string
}

// Facts are those in which ports are compared.
var Facts = []Fact{
	{"state", "state", func(p schema.Port) string { return Name(p.State) }},
	{"bits_per_second", "link speed", func(p schema.Port) string { return ifKnown(p.BitsPerSecond, text.SI(float64(p.BitsPerSecond), "b/s")) }},
	{"width", "link width", func(p schema.Port) string { return ifKnown(p.Width, text.Counted(p.Width, "lane")) }},
	{"mtu", "MTU", func(p schema.Port) string { return ifKnown(p.MTU, strconv.Itoa(p.MTU)) }},
	{"pci_link", "PCIe link", func(p schema.Port) string { return Name(p.PCILink) }},
	{"firmware", "firmware", func(p schema.Port) string { return Name(p.Firmware) }},
}

func factOf(key string) Fact {
	return Facts[slices.IndexFunc(Facts, func(f Fact) bool { return f.key == key })]
}

func ifKnown[N int | int64](n N, shown string) string {
	if n <= 0 {
		return ""
	}
	return shown
}
