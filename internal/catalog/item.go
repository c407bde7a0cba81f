package catalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rdmarec/rdmarec/schema"
)

// unnamedItem starts the name of an item that has none.
const unnamedItem = "item_"

type item struct {
	kind schema.Kind
	bits int
}

type itemTable struct {
	names  map[uint64]string
	byName map[string]item
}

var cassiniItems = sync.OnceValue(func() itemTable {
	table := itemTable{map[uint64]string{}, map[string]item{}}
	for columns, names := range rows("cassini.txt", 3) {
		first := must(strconv.ParseUint(columns[0], 10, 64))
		for i, name := range names {
			table.names[first+uint64(i)] = name
			table.byName[name] = item{schema.Kind(columns[1]), must(strconv.Atoi(columns[2]))}
		}
	}
	return table
})

func itemTableOf(driver string) itemTable {
	if driver == Cassini {
		return cassiniItems()
	}
	return itemTable{}
}

// Items returns the numbers of the items that have a name, in rising order.
func (c *Catalog) Items(driver string) []uint64 {
	var numbers []uint64
	if c != nil {
		numbers = slices.Collect(maps.Keys(c.itemNames))
	}
	for number := range itemTableOf(driver).names {
		if c.builtInItemName(driver, number) != "" {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// ItemName returns the name of a read_counters_ex item: item_128 if it has none.
func (c *Catalog) ItemName(driver string, number uint64) string {
	if c != nil && c.itemNames[number] != "" {
		return c.itemNames[number]
	}
	if name := c.builtInItemName(driver, number); name != "" {
		return name
	}
	return unnamedItem + strconv.FormatUint(number, 10)
}

// builtInItemName gives no name that the user has moved to another item.
func (c *Catalog) builtInItemName(driver string, number uint64) string {
	name := itemTableOf(driver).names[number]
	if e, _ := c.entry(name); e.hasItem && e.item != number {
		return ""
	}
	return name
}

func unnamedItemNumber(name string) (uint64, bool) {
	digits, found := strings.CutPrefix(name, unnamedItem)
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, found && err == nil
}
