// This program is built in a module of its own. It records the simulated NIC
// into the folder that it is given, and queries that.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/sink"
)

func main() {
	ctx, dir := context.Background(), os.Args[1]

	rec, err := recorder.Open(recorder.Config{Sources: []string{"sim"}, Duration: 300 * time.Millisecond})
	check(err)
	files, err := sink.New(dir, sink.Options{})
	check(err)
	check(sink.Mark(dir, "all", time.Now()))
	check(errors.Join(rec.Run(ctx, files), files.Close(), rec.Close()))

	capture, err := query.Open(ctx, dir)
	check(err)
	rows, err := capture.Summarize(ctx, query.Selection{Counters: []string{"tx_bytes"}, Phase: "all"}, query.Shape{})
	check(err)
	if len(rows) != 1 || rows[0].Delta.Sign() <= 0 {
		log.Fatalf("want one row with bytes, got %+v", rows)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
