package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rdmarec/rdmarec/internal/units"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	maxTextBytes = 200
	maxRefresh   = time.Hour
)

// cellParsers holds the columns that mean something.
var cellParsers = map[string]func(*entry, string) error{
	"name":    func(e *entry, cell string) error { e.name = cell; return checkText(cell) },
	"item":    (*entry).parseItem,
	"bits":    (*entry).parseBits,
	"unit":    (*entry).parseUnit,
	"refresh": (*entry).parseRefresh,
	"kind":    func(e *entry, cell string) error { return oneOf(&e.kind, cell, schema.Counter, schema.Gauge) },
	"group": func(e *entry, cell string) error {
		return oneOf(&e.group, cell, schema.Traffic, schema.Congestion, schema.Errors, schema.Corrections)
	},
	"overflow": func(e *entry, cell string) error { return oneOf(&e.overflow, cell, schema.Wraps, schema.Sticks) },
}

func parseEntry(columns, cells []string) (entry, error) {
	var e entry
	if len(cells) > len(columns) {
		return e, fmt.Errorf("%d cells under a header of %d: put a cell that holds the separator in quotes", len(cells), len(columns))
	}
	for i, cell := range cells {
		parse := cellParsers[columns[i]]
		if parse == nil || isBlank(cell) {
			continue
		}
		if err := parse(&e, cell); err != nil {
			return e, fmt.Errorf("%s %.40q: %w", columns[i], cell, err)
		}
	}
	if e.name == "" {
		return e, errors.New("the row has no name")
	}
	if len(cells) == 1 && len(columns) > 1 && strings.ContainsAny(e.name, strings.ReplaceAll(separators, ",", "")) {
		return e, errors.New("the row has another separator than the header: use one throughout")
	}
	return e, nil
}

func isBlank(cell string) bool {
	return slices.Contains([]string{"", "-", "n/a", "na", "null", "none"}, strings.ToLower(cell))
}

func checkText(cell string) error {
	if strings.ContainsRune(cell, unicode.ReplacementChar) {
		return errors.New("it is not in UTF-8: save the file as CSV UTF-8")
	}
	if len(cell) > maxTextBytes || strings.ContainsFunc(cell, unicode.IsControl) {
		return fmt.Errorf("write at most %d bytes of plain text on one line", maxTextBytes)
	}
	return nil
}

func oneOf[T ~string](into *T, cell string, choices ...T) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
		if strings.EqualFold(strings.TrimRight(cell, "sS"), strings.TrimRight(names[i], "s")) {
			*into = choice
			return nil
		}
	}
	return errors.New("write " + strings.Join(names, " or "))
}

// Spreadsheets add decimals to whole numbers. Three of them could be thousands.
var zeroDecimals = regexp.MustCompile(`[.,]00?$`)

func wholeNumber(cell string) (uint64, error) {
	if digits, isHex := strings.CutPrefix(strings.ToLower(cell), "0x"); isHex {
		return strconv.ParseUint(digits, 16, 64)
	}
	return strconv.ParseUint(zeroDecimals.ReplaceAllString(cell, ""), 10, 64)
}

func (e *entry) parseItem(cell string) error {
	item, err := wholeNumber(cell)
	if err != nil {
		return errors.New("write a whole number in full, with no separator or exponent, such as 1280")
	}
	e.item, e.hasItem = item, true
	return nil
}

func (e *entry) parseBits(cell string) error {
	bits, err := wholeNumber(cell)
	if err != nil || bits < 1 || bits > 64 {
		return errors.New("write a whole number from 1 to 64")
	}
	e.bits = int(bits)
	return nil
}

func (e *entry) parseUnit(cell string) error {
	switch strings.ToLower(cell) {
	case "bytes", "byte", "octets":
		e.unit = schema.Bytes
	case "packets", "packet", "pkts":
		e.unit = schema.Packets
	case "ns", "nanoseconds":
		e.unit = schema.Nanoseconds
	case "us", "µs", "μs", "microseconds":
		e.unit = schema.Microseconds
	default:
		e.unit = schema.Unit(cell)
	}
	return checkText(cell)
}

func (e *entry) parseRefresh(cell string) error {
	refresh, ok := units.Time(cell)
	if !ok || refresh < 0 || refresh > maxRefresh {
		return errors.New("write a time of up to 1h with its unit, such as 100ms or 0.5s")
	}
	e.refresh, e.hasRefresh = refresh, true
	return nil
}
