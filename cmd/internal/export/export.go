// Package export writes a grid of rates as CSV or Parquet, with the columns
// time, phase, and one for each series.
package export

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/cmd/internal/table"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
)

// columnNames names a series HOST:DEVICE:COUNTER, without what is summed, and then what keeps it apart.
func columnNames(all []query.Series) []string {
	names := []string{"time", "phase"}
	taken := map[string]bool{"time": true, "phase": true}
	for _, s := range all {
		parts := append(slices.DeleteFunc([]string{s.Host, s.Device}, func(part string) bool { return part == query.Summed }), s.Counter)
		if s.Recording != "" {
			parts = append(parts, s.Recording)
		}
		parts = append(parts, text.Pairs(s.Labels)...)
		if s.Simulated && s.Device == query.Summed {
			parts = append(parts, string(query.NoteSimulated)) // no device's name says so
		}
		name := strings.Join(parts, ":")
		// SQL engines take names that differ in case for the same.
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = strings.Join(parts, ":") + "#" + strconv.Itoa(n)
		}
		names, taken[strings.ToLower(name)] = append(names, name), true
	}
	return names
}

// CSV writes the grid, and returns the number of rows.
func CSV(ctx context.Context, w io.Writer, grid *query.Grid) (rows int64, err error) {
	records := table.NewRecords(w, table.CSV, columnNames(grid.Series)...)
	err = grid.Rows(ctx, func(row query.GridRow) error {
		rows++
		return records.Write(row.Time, row.Phase, row.Rates)
	})
	if err != nil {
		return 0, err
	}
	return rows, records.Close()
}
