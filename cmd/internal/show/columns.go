package show

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query"
)

// A rowColumn is a column of query's rows, by which they can be sorted.
type rowColumn struct {
	table.Column[*query.Row]
	// compare puts names in rising order, and numbers in falling order with the unknown last.
	compare func(a, b *query.Row) int
}

func nameColumn(key string, name func(*query.Row) string) rowColumn {
	return rowColumn{
		table.Name(key, name).Shown(key, func(r *query.Row) string { return cmp.Or(name(r), unknown) }),
		func(a, b *query.Row) int { return cmp.Compare(name(a), name(b)) },
	}
}

func numberColumn[N int64 | float64](key string, number func(*query.Row) N, format func(N) string) rowColumn {
	return rowColumn{table.Figure(key, ">"+key, number, format), func(a, b *query.Row) int { return cmp.Compare(number(b), number(a)) }}
}

func rateColumn(key string, rate func(*query.Row) float64) rowColumn {
	c := numberColumn(key, rate, nil)
	c.Cell = func(r *query.Row) string { return Rate(&r.Series, rate(r)) }
	return c
}

func siSeconds(seconds float64) string {
	if math.IsNaN(seconds) {
		return unknown
	}
	return text.SI(seconds, "s")
}

var deltaColumn = rowColumn{
	table.Field("delta", exactDelta).Shown(">delta", func(r *query.Row) string { return Delta(r.Unit, r.Delta) }),
	func(a, b *query.Row) int {
		switch {
		case a.Delta == b.Delta:
			return 0
		case a.Delta == nil:
			return 1
		case b.Delta == nil:
			return -1
		}
		return b.Delta.Cmp(a.Delta)
	},
}

func withoutOrder(columns []rowColumn) table.Columns[*query.Row] {
	return lists.Map(columns, func(c rowColumn) table.Column[*query.Row] { return c.Column })
}

func keysOf(columns []rowColumn) []string {
	return lists.Map(columns, func(c rowColumn) string { return c.Key })
}

func percentileKey(p float64) string {
	return "p" + strings.ReplaceAll(strconv.FormatFloat(p, 'f', -1, 64), ".", "_")
}

// nameColumns are those that tell rows apart.
func nameColumns(shape query.Shape) []rowColumn {
	columns := []rowColumn{
		nameColumn("host", func(r *query.Row) string { return r.Host }),
		nameColumn("device", func(r *query.Row) string { return r.Device }),
		nameColumn("counter", func(r *query.Row) string { return r.Counter }),
	}
	if shape.ByRecording {
		columns = append(columns, nameColumn("recording", func(r *query.Row) string { return r.Recording }))
	}
	for _, key := range shape.ByLabels {
		columns = append(columns, nameColumn("label_"+key, func(r *query.Row) string { return r.Labels[key] }))
	}
	if shape.ByPhase {
		columns = append(columns, nameColumn("phase", func(r *query.Row) string { return r.Phase }))
	}
	return columns
}

func valueColumns(percentiles []float64) []rowColumn {
	columns := []rowColumn{
		nameColumn("kind", func(r *query.Row) string { return string(r.Kind) }),
		nameColumn("unit", func(r *query.Row) string { return string(r.Unit) }),
		numberColumn("samples", func(r *query.Row) int64 { return r.Samples }, text.Count),
		numberColumn("seconds", func(r *query.Row) float64 { return r.Seconds }, siSeconds),
		deltaColumn,
		rateColumn("min", func(r *query.Row) float64 { return r.Min }),
		rateColumn("mean", func(r *query.Row) float64 { return r.Mean }),
	}
	for i, p := range percentiles {
		columns = append(columns, rateColumn(percentileKey(p), func(r *query.Row) float64 { return r.Percentiles[i] }))
	}
	return append(columns,
		rateColumn("max", func(r *query.Row) float64 { return r.Max }),
		numberColumn("active_seconds", func(r *query.Row) float64 { return r.ActiveSeconds }, siSeconds),
		rateColumn("active_mean", func(r *query.Row) float64 { return r.ActiveMean }),
	)
}

func noteWords(notes []query.Note) []string {
	var words []string
	for _, note := range notes {
		words = append(words, string(note))
	}
	return words
}
