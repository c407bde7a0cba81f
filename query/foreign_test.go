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

func TestForeignCutOfSimulatedRowsSaysSo(t *testing.T) {
	for device, want := range map[string]bool{"sim0/1": true, "sim12/1": true, "simba0/1": false, "mlx5_0/1": false} {
		path := filepath.Join(t.TempDir(), "cut.parquet")
		check(t, parquet.WriteFile(path, []foreignRow{{"a", device, "c", epoch, 0}, {"a", device, "c", epoch + second, 1}}))
		c := must(query.Open(t.Context(), path))(t)
		got := [3]bool{onlyRow(t, c, query.Shape{SumDevices: true}).Simulated, must(c.Coverage(query.Selection{}))(t).Simulated, c.Recordings()[0].Simulated}
		if got != [3]bool{want, want, want} {
			t.Errorf("%s: the row, the coverage and the recording are simulated: %v", device, got)
		}
	}
}

func TestForeignBytesHaveAUnitAndNoSpike(t *testing.T) {
	// 1,000 bytes come each millisecond. One read is 0.9 ms late, and sees half of the next lump.
	var rows []foreignRow
	for i := range int64(100) {
		rows = append(rows, foreignRow{"a", "d/1", "tx_bytes", epoch + i*ms, 1000 * i})
	}
	rows[50].TimeNs, rows[50].Value = rows[50].TimeNs+900_000, rows[50].Value+500
	path := filepath.Join(t.TempDir(), "cut.parquet")
	check(t, parquet.WriteFile(path, rows))
	r := onlyRow(t, must(query.Open(t.Context(), path))(t), query.Shape{})
	wantNear(t, "the max", r.Max, 1500/1.1e-3, exactly)
	if got := fmt.Sprintf("%s %v", r.Unit, r.Notes); got != "bytes [assumed-kind]" {
		t.Errorf("the unit and notes are %s", got)
	}
}
