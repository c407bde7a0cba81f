package export

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
)

func TestTooManyColumnsAreRefused(t *testing.T) {
	grid := &query.Grid{Series: make([]query.Series, 140*8*60)}
	if _, err := Parquet(t.Context(), io.Discard, grid, t.TempDir()); !usage.Is(err) || !strings.Contains(err.Error(), "67,200 series") {
		t.Errorf("got %v", err)
	}
}

func TestRowGroupsReadBack(t *testing.T) {
	const groups = 20
	var out bytes.Buffer
	dir := t.TempDir()
	file, err := newWideFile(&out, []string{"time", "phase", "rate"}, dir)
	if err != nil {
		t.Fatal(err)
	}
	for i := range int64(groups) {
		b := block{file: file, columns: 1, micros: []int64{2 * i, 2*i + 1}, phases: []string{"", "run"}, rates: []float64{float64(2 * i), float64(2*i + 1)}}
		if b.write() != nil || file.endGroup() != nil {
			t.Fatal("cannot write")
		}
	}
	if err := file.close("key", "value"); err != nil {
		t.Fatal(err)
	}
	file.removeScratch()
	rows, err := parquet.Read[struct {
		Time  int64   `parquet:"time,timestamp(microsecond)"`
		Phase string  `parquet:"phase,optional"`
		Rate  float64 `parquet:"rate,optional"`
	}](bytes.NewReader(out.Bytes()), int64(out.Len()))
	if left, _ := os.ReadDir(dir); err != nil || len(rows) != 2*groups || len(left) > 0 {
		t.Fatalf("%d rows, %v, and %v is left", len(rows), err, left)
	}
	for i, row := range rows {
		if row.Time != int64(i) || row.Rate != float64(i) || (row.Phase == "run") != (i%2 == 1) {
			t.Errorf("row %d is %+v", i, row)
		}
	}
}
