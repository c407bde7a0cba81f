package sink_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

// A recorder usually makes these calls: pass the sink to its Run.
func Example() {
	dir, err := os.MkdirTemp("", "capture")
	must(err)
	defer os.RemoveAll(dir)

	files, err := sink.New(dir, sink.Options{Rotate: time.Minute})
	must(err)

	start := time.Date(2026, 12, 25, 5, 45, 17, 0, time.UTC)
	recording := schema.Recording{ID: "run1", Host: "node1", StartNs: start.UnixNano()}
	series := &schema.Series{Device: "nic0", Counter: "tx_bytes", Kind: schema.Counter, Unit: schema.Bytes}
	times := []int64{recording.StartNs, recording.StartNs + 1e6}
	batch, err := schema.NewBatch(&recording, []schema.Run{{Series: series, Rows: 2}}, schema.Columns{
		TickNs: times, TimeNs: times, ReadNs: []int64{0, 0}, Value: []int64{1000, 5096}, Delta: []int64{0, 4096},
	})
	must(err)
	must(files.Write(batch))
	must(files.Commit(context.Background(), schema.Progress{Recording: recording}))
	must(files.Close())

	must(sink.Mark(dir, "warmup", start))

	written, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	must(err)
	fmt.Println(filepath.Base(written[0]))
	// Output: node1-20261225T054517Z-run1-000001.parquet
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
