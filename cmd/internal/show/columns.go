package show

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
)

// A column is a column of query's rows.
type column struct {
	key string
	// value is for programs, and cell for people.
	value func(*query.Row) any
	cell  func(*query.Row) string
	// compare puts names in rising order, and numbers in falling order with the unknown last.
	compare func(a, b *query.Row) int
	numeric bool
}

func nameColumn(key string, name func(*query.Row) string) column {
	return column{
		key: key, value: func(r *query.Row) any { return table.Known(name(r)) }, cell: name,
		compare: func(a, b *query.Row) int { return cmp.Compare(name(a), name(b)) },
	}
}

func numberColumn(key string, number func(*query.Row) float64, cell func(*query.Row, float64) string) column {
	return column{
		key: key, value: func(r *query.Row) any { return number(r) }, cell: func(r *query.Row) string { return cell(r, number(r)) },
		compare: func(a, b *query.Row) int { return cmp.Compare(number(b), number(a)) }, numeric: true,
	}
}

func rateColumn(key string, rate func(*query.Row) float64) column {
	return numberColumn(key, rate, func(r *query.Row, x float64) string { return Rate(&r.Series, x) })
}

func secondsColumn(key string, seconds func(*query.Row) float64) column {
	return numberColumn(key, seconds, func(_ *query.Row, x float64) string {
		if math.IsNaN(x) {
			return unknown
		}
		return text.SI(x, "s")
	})
}

var deltaColumn = column{
	key: "delta", numeric: true,
	value: func(r *query.Row) any { return exact(r.Delta) },
	cell:  func(r *query.Row) string { return Delta(r.Unit, r.Delta) },
	compare: func(a, b *query.Row) int {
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

func percentileKey(p float64) string {
	return "p" + strings.ReplaceAll(strconv.FormatFloat(p, 'f', -1, 64), ".", "_")
}

// nameColumns are those that tell rows apart.
func nameColumns(shape query.Shape) []column {
	columns := []column{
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

func valueColumns(percentiles []float64) []column {
	columns := []column{
		nameColumn("kind", func(r *query.Row) string { return string(r.Kind) }),
		nameColumn("unit", func(r *query.Row) string { return string(r.Unit) }),
		numberColumn("samples", func(r *query.Row) float64 { return float64(r.Samples) }, func(r *query.Row, _ float64) string { return text.Count(r.Samples) }),
		secondsColumn("seconds", func(r *query.Row) float64 { return r.Seconds }),
		deltaColumn,
		rateColumn("min", func(r *query.Row) float64 { return r.Min }),
		rateColumn("mean", func(r *query.Row) float64 { return r.Mean }),
	}
	for i, p := range percentiles {
		columns = append(columns, rateColumn(percentileKey(p), func(r *query.Row) float64 { return r.Percentiles[i] }))
	}
	return append(columns,
		rateColumn("max", func(r *query.Row) float64 { return r.Max }),
		secondsColumn("active_seconds", func(r *query.Row) float64 { return r.ActiveSeconds }),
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
