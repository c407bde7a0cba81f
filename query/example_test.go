package query_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

func Example() {
	dir := writeExampleCapture()
	defer os.RemoveAll(dir)

	ctx := context.Background()
	capture, err := query.Open(ctx, dir)
	if err != nil {
		panic(err)
	}
	rows, err := capture.Summarize(ctx, query.Selection{Counters: []string{"tx_*"}}, query.Shape{}, 99)
	if err != nil {
		panic(err)
	}
	for _, row := range rows {
		fmt.Printf("%s %s: %v bytes, mean %.0f a second, p99 %.0f\n", row.Device, row.Counter, row.Delta, row.Mean, row.Percentiles[0])
	}
	// Output: mlx5_0/1 tx_bytes: 6000 bytes, mean 2000 a second, p99 4000
}

// writeExampleCapture stands in for a recorder that read one counter once a second.
func writeExampleCapture() string {
	dir, err := os.MkdirTemp("", "capture")
	if err != nil {
		panic(err)
	}
	files, err := sink.New(dir, sink.Options{})
	if err != nil {
		panic(err)
	}
	recording := schema.Recording{ID: "run1", Host: "node1", StartNs: 1e18}
	series := &schema.Series{Device: "mlx5_0/1", Counter: "tx_bytes", Kind: schema.Counter, Unit: schema.Bytes}
	times := []int64{1e18, 1e18 + 1e9, 1e18 + 2e9, 1e18 + 3e9}
	batch, err := schema.NewBatch(&recording, []schema.Run{{Series: series, Rows: 4}}, schema.Columns{
		TickNs: times, TimeNs: times, ReadNs: make([]int64, 4), Value: []int64{0, 1000, 5000, 6000}, Delta: []int64{0, 1000, 4000, 1000},
	})
	if err == nil {
		err = errors.Join(files.Write(batch), files.Commit(context.Background(), schema.Progress{Recording: recording}), files.Close())
	}
	if err != nil {
		panic(err)
	}
	return dir
}
