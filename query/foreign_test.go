package query_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/rdmarec/rdmarec/query"
)

type foreignRow struct {
	Host    string `parquet:"host"`
	Device  string `parquet:"device"`
	Counter string `parquet:"counter"`
	TimeNs  int64  `parquet:"time_ns"`
	Value   int64  `parquet:"value"`
}

func TestForeignFileWithAndWithoutCatalog(t *testing.T) {
	path, catalog := filepath.Join(t.TempDir(), "cut.parquet"), filepath.Join(t.TempDir(), "names.csv")
	var rows []foreignRow
	for i, value := range []int64{65000, 65500, 464, 964} {
		rows = append(rows, foreignRow{"a", "d", "item_3", epoch + int64(i)*second, value})
	}
	check(t, parquet.WriteFile(path, rows))
	check(t, os.WriteFile(catalog, []byte("name,item,kind,bits\nnarrow,3,counter,16\n"), 0o666))
	c := must(query.Open(t.Context(), path))(t)
	for _, want := range []string{"item_3 1000 500 [reset assumed-kind]", "narrow 1500 500 [wrapped]"} {
		r := onlyRow(t, c, query.Shape{SumHosts: true})
		if got := fmt.Sprint(r.Counter, " ", r.Delta, r.Mean, r.Notes); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		check(t, c.UseCatalog(catalog))
	}
}
