package schema_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/rdmarec/rdmarec/schema"
)

func ExampleNewBatch() {
	sent := &schema.Series{Device: "mlx5_0/1", Counter: "tx_bytes"}
	received := &schema.Series{Device: "mlx5_0/1", Counter: "rx_bytes"}
	batch, err := schema.NewBatch(
		&schema.Recording{Host: "node1", ID: "r1"},
		[]schema.Run{{Series: sent, Rows: 2}, {Series: received, Rows: 1}},
		schema.Columns{
			TickNs: []int64{1000, 2000, 1000},
			TimeNs: []int64{1010, 2010, 1010},
			ReadNs: []int64{20, 20, 20},
			Value:  []int64{100, 164, 7},
			Delta:  []int64{0, 64, 0},
		})
	if err != nil {
		log.Fatal(err)
	}
	record := batch.Record()
	for row := range int(record.NumRows()) {
		for _, column := range record.Columns()[:8] {
			fmt.Print(column.ValueStr(row), " ")
		}
		fmt.Println(batch.Columns().Delta[row])
	}
	// Output:
	// node1 r1 mlx5_0/1 tx_bytes 1000 1010 20 100 0
	// node1 r1 mlx5_0/1 tx_bytes 2000 2010 20 164 64
	// node1 r1 mlx5_0/1 rx_bytes 1000 1010 20 7 0
}

func TestNewBatchRefusesRowsThatDoNotAddUp(t *testing.T) {
	one := []int64{1}
	columns := schema.Columns{TickNs: one, TimeNs: one, ReadNs: one, Value: one, Delta: one}
	for name, runs := range map[string][]schema.Run{
		"no runs":       nil,
		"no series":     {{Rows: 1}},
		"an empty run":  {{Series: &schema.Series{}, Rows: 1}, {Series: &schema.Series{}}},
		"short columns": {{Series: &schema.Series{}, Rows: 2}},
	} {
		if _, err := schema.NewBatch(&schema.Recording{}, runs, columns); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestABatchThatIsNotAskedForItsRecordTakesOneAllocation(t *testing.T) {
	one, recording, runs := []int64{1}, &schema.Recording{}, []schema.Run{{Series: &schema.Series{}, Rows: 1}}
	allocations := testing.AllocsPerRun(10, func() {
		batch, err := schema.NewBatch(recording, runs, schema.Columns{TickNs: one, TimeNs: one, ReadNs: one, Value: one, Delta: one})
		if err != nil || batch.Columns().Value[0] != 1 {
			t.Fatal(err)
		}
	})
	if allocations > 1 {
		t.Errorf("%v allocations", allocations)
	}
}
