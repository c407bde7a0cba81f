//go:build linux

package recorder_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/schema"
)

// totals is a writer that adds up each counter's deltas. To store a recording,
// use package sink instead.
type totals map[string]int64

func (t totals) Write(batch *schema.Batch) error {
	deltas := batch.Columns().Delta
	for _, run := range batch.Runs() {
		for _, delta := range deltas[:run.Rows] {
			t[run.Series.Device+" "+run.Series.Counter] += delta
		}
		deltas = deltas[run.Rows:]
	}
	return nil
}

func (totals) Commit(context.Context, schema.Progress) error { return nil }

func Example() {
	rec, err := recorder.Open(recorder.Config{
		Sources:  []string{"sim"},
		Counters: []string{"tx_bytes"},
		Interval: time.Millisecond,
		Duration: 200 * time.Millisecond,
	})
	if err != nil {
		log.Fatal(err)
	}
	sent := totals{}
	if err := rec.Run(context.Background(), sent); err != nil {
		log.Print(err)
	}
	if err := rec.Close(); err != nil {
		log.Print(err)
	}
	for series, bytes := range sent {
		fmt.Println(series, "rose by over 100 MB:", bytes > 100e6)
	}
	// Output: sim0/1 tx_bytes rose by over 100 MB: true
}
