package catalog

import (
	"embed"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
)

//go:embed tables/*.txt
var tables embed.FS

const anyDriver = "*"

// rows yields each row of a built-in table as its leading columns, with ""
// for -, and the expanded names that follow them.
func rows(table string, columns int) iter.Seq2[[]string, []string] {
	return func(yield func(leading, names []string) bool) {
		for line := range strings.Lines(string(must(tables.ReadFile("tables/" + table)))) {
			fields := strings.Fields(line)
			if len(fields) == 0 || fields[0][0] == '#' {
				continue
			}
			var names []string
			for _, field := range fields[columns:] {
				names = append(names, expand(field)...)
			}
			for i := range columns {
				fields[i] = strings.TrimPrefix(fields[i], "-")
			}
			if !yield(fields[:columns], names) {
				return
			}
		}
	}
}

// expand multiplies out {a,b} and {0..7}, as a shell does.
func expand(text string) []string {
	head, rest, found := strings.Cut(text, "{")
	if !found {
		return []string{text}
	}
	list, tail, _ := strings.Cut(rest, "}")
	choices := strings.Split(list, ",")
	if first, last, isRange := strings.Cut(list, ".."); isRange {
		choices = nil
		for n := must(strconv.Atoi(first)); n <= must(strconv.Atoi(last)); n++ {
			choices = append(choices, strconv.Itoa(n))
		}
	}
	var expanded []string
	for _, choice := range choices {
		expanded = append(expanded, expand(head+choice+tail)...)
	}
	return expanded
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return must(path.Match(pattern, name)) })
}

// must is for the built-in tables alone, which the tests parse whole.
func must[T any](value T, err error) T {
	if err != nil {
		panic("catalog: bad built-in table: " + err.Error())
	}
	return value
}
