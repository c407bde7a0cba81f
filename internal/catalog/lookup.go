package catalog

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

// fromName stands in a row for a group or unit that is left to a later row, or else to the name.
const fromName = "?"

type counterRow struct {
	driver   string
	patterns []string
	facts    schema.Series
}

var counterRows = sync.OnceValue(func() (all []counterRow) {
	for _, table := range []string{"counters.txt", "ethtool.txt"} {
		for columns, patterns := range rows(table, 4) {
			facts := parseForm(columns[3])
			facts.Group, facts.Unit = schema.Group(columns[1]), schema.Unit(columns[2])
			all = append(all, counterRow{columns[0], patterns, facts})
		}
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

// knowledge is what the built-in tables say of a name.
type knowledge struct {
	schema.Series
	// listed is set if a row gives the group, or says that there is none.
	listed bool
}

// lookedUp keeps the answers, as a capture asks the same for each of its hosts.
var lookedUp sync.Map

func builtIn(driver, name string) schema.Series { return lookUp(driver, name).Series }

func lookUp(driver, name string) knowledge {
	key := [2]string{driver, name}
	if known, ok := lookedUp.Load(key); ok {
		return known.(knowledge)
	}
	facts := fromRows(driver, name)
	if item, ok := itemTableOf(driver).byName[name]; ok {
		facts.Kind, facts.Bits, facts.Overflow = item.kind, item.bits, overflowOf(item.kind, item.bits)
	}
	known := knowledge{facts, facts.Group != fromName}
	var guessed schema.Series
	if facts.Kind != schema.Gauge {
		guessed.Group, guessed.Unit = guess(name)
	}
	fillIn(&known.Series, guessed)
	lookedUp.Store(key, known)
	return known
}

// fromRows takes the form from the first row that matches, and the group and
// unit each from the first that gives it.
func fromRows(driver, name string) schema.Series {
	facts, found := schema.Series{Kind: schema.Counter, Group: fromName, Unit: fromName, Bits: 64}, false
	family := familyOf(name)
	for _, row := range counterRows() {
		// A driver's * must not reach into another source's names.
		applies := row.driver == anyDriver || row.driver == driver && familyOf(row.patterns[0]) == family
		if !applies || !matchesAny(row.patterns, name) {
			continue
		}
		if !found {
			facts, found = row.facts, true
		}
		fillIn(&facts, row.facts)
	}
	return facts
}

func fillIn(facts *schema.Series, from schema.Series) {
	if facts.Group == fromName {
		facts.Group = from.Group
	}
	if facts.Unit == fromName {
		facts.Unit = from.Unit
	}
}

// familyOf returns the prefix of a name that is not one of the RDMA driver's own.
func familyOf(name string) string {
	for _, prefix := range []string{EthtoolPrefix, NetdevPrefix, standardFolder} {
		if strings.HasPrefix(name, prefix) {
			return prefix
		}
	}
	return ""
}
