package catalog

import (
	"slices"
	"sync"
)

// Cassini is the driver of HPE Slingshot NICs, through verbs or without.
const Cassini = "cxi"

// Representor is the bus driver of the interfaces that stand for an mlx5 switch's virtual ports.
const Representor = "mlx5e_rep"

// CountsNoBytes reports whether a driver is known to have no byte counter.
func CountsNoBytes(driver string) bool { return lacks(driver, "bytes") }

// ReadsFirmware reports whether reading a driver's counters may cost firmware
// commands, as it is taken to for an unknown driver.
func ReadsFirmware(driver string) bool { return !lacks(driver, "commands") }

func lacks(driver, what string) bool {
	return slices.ContainsFunc(signs(), func(s sign) bool {
		return s.driver == driver && s.clue == "lacks" && slices.Contains(s.patterns, what)
	})
}

// Clues are what a device's driver can be told from. Any may be missing.
type Clues struct {
	// Bus is the last part of the device/driver link.
	Bus      string
	Board    string
	Counters []string
}

type sign struct {
	driver, clue string
	patterns     []string
}

var signs = sync.OnceValue(func() (all []sign) {
	for columns, patterns := range rows("drivers.txt", 2) {
		all = append(all, sign{columns[0], columns[1], patterns})
	}
	return all
})

// Driver returns the RDMA driver that the clues point to, or else the bus driver.
func (c Clues) Driver() string {
	seen := map[string][]string{"bus": {c.Bus}, "board": {c.Board}, "counter": c.Counters}
	for _, s := range signs() {
		if slices.ContainsFunc(seen[s.clue], func(text string) bool { return matchesAny(s.patterns, text) }) {
			return s.driver
		}
	}
	return c.Bus
}
