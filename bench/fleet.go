//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const lateHost = 37

// fleetCounters are those of each port. Each rises by 1 for so many bytes sent or received, or never.
var fleetCounters = []struct {
	schema.Series
	received bool
	perBytes uint64
}{
	{schema.Series{Counter: "tx_bytes", Group: schema.Traffic, Unit: schema.Bytes}, false, 1},
	{schema.Series{Counter: "rx_bytes", Group: schema.Traffic, Unit: schema.Bytes}, true, 1},
	{schema.Series{Counter: "tx_packets", Group: schema.Traffic, Unit: schema.Packets}, false, 4096},
	{schema.Series{Counter: "rx_packets", Group: schema.Traffic, Unit: schema.Packets}, true, 4096},
	{schema.Series{Counter: "tx_paused_ns", Group: schema.Congestion, Unit: schema.Nanoseconds}, false, 2500},
	{schema.Series{Counter: "rx_ecn_marks", Group: schema.Congestion, Unit: schema.Packets}, true, 2_500_000},
	{Series: schema.Series{Counter: "tx_discards", Group: schema.Errors}},
	{Series: schema.Series{Counter: "rx_discards", Group: schema.Errors}},
	{Series: schema.Series{Counter: "symbol_errors", Group: schema.Errors}},
	{Series: schema.Series{Counter: "link_downed", Group: schema.Errors}},
}

// writeFleet stands in for the recorders of a job with a late host, of which two cores could not run so many.
// It begins a minute ago, closes caughtUp when it has reached the present, and then keeps pace until ctx ends.
func writeFleet(ctx context.Context, dir string, hosts, ports int, caughtUp chan<- struct{}) {
	ring := ringjob.New(ringjob.Job{Hosts: hosts, Late: lateHost, Slow: ringjob.None, Stall: ringjob.None})
	start := time.Now().Add(-time.Minute).Truncate(time.Second)
	var all []*fleetHost
	for rank := range hosts {
		h := newFleetHost(dir, rank, ports, start)
		defer func() { check(h.files.Close()) }()
		all = append(all, h)
	}
	for ; ctx.Err() == nil; start = start.Add(time.Second) {
		for rank, h := range all {
			// The hosts' commits are spread over the second.
			wait := time.Until(start.Add(time.Second + time.Duration(rank)*time.Second/time.Duration(hosts)))
			if wait > 0 && caughtUp != nil {
				close(caughtUp)
				caughtUp = nil
			}
			time.Sleep(wait)
			h.writeSecond(ring, start.UnixNano())
		}
	}
}

type fleetHost struct {
	rank     int
	files    *sink.Sink
	progress schema.Progress
	runs     []schema.Run
	columns  schema.Columns
	// last has each counter's last value.
	last []int64
}

const readsInSecond = 1000

func newFleetHost(dir string, rank, ports int, start time.Time) *fleetHost {
	name := fmt.Sprint("node", rank)
	h := &fleetHost{rank: rank, files: must(sink.New(dir, sink.Options{Rotate: 40 * time.Second})), last: make([]int64, len(fleetCounters))}
	h.progress.Recording = schema.Recording{Host: name, ID: name, StartNs: start.UnixNano()}
	for port := range ports {
		device := fmt.Sprintf("sim%d/1", port)
		h.progress.Ports = append(h.progress.Ports, schema.Port{Device: device, State: "ACTIVE", BitsPerSecond: 8e9 * ringjob.LinkRate})
		h.progress.Streams = append(h.progress.Streams, schema.Stream{ID: port, Device: device, Source: schema.SourceSim, IntervalNs: 1e6, UsualReadNs: 20_000})
		for _, counter := range fleetCounters {
			counter.Device, counter.Source, counter.Stream, counter.Kind = device, schema.SourceSim, port, schema.Counter
			h.runs = append(h.runs, schema.Run{Series: &counter.Series, Rows: readsInSecond})
		}
	}
	return h
}

// writeSecond gives all ports of the host the same values.
func (h *fleetHost) writeSecond(ring *ringjob.Ring, startNs int64) {
	var ticks, times, reads [readsInSecond]int64
	moved := map[bool]*[readsInSecond]uint64{false: {}, true: {}}
	for i := range ticks {
		ticks[i] = startNs + int64(i)*1e6
		times[i], reads[i] = ticks[i]+30_000+rand.Int64N(8000), 20_000+rand.Int64N(1000)
		moved[false][i], moved[true][i] = ring.Sent(h.rank, times[i]), ring.Received(h.rank, times[i])
	}
	c := &h.columns
	*c = schema.Columns{TickNs: c.TickNs[:0], TimeNs: c.TimeNs[:0], ReadNs: c.ReadNs[:0], Value: c.Value[:0], Delta: c.Delta[:0]}
	for n, counter := range fleetCounters {
		c.TickNs, c.TimeNs, c.ReadNs = append(c.TickNs, ticks[:]...), append(c.TimeNs, times[:]...), append(c.ReadNs, reads[:]...)
		for _, bytes := range moved[counter.received] {
			var value, delta int64
			if counter.perBytes > 0 {
				value = int64(bytes / counter.perBytes)
			}
			if h.last[n] > 0 {
				delta = value - h.last[n]
			}
			c.Value, c.Delta, h.last[n] = append(c.Value, value), append(c.Delta, delta), value
		}
	}
	for port := range h.progress.Streams {
		check(h.files.Write(must(schema.NewBatch(&h.progress.Recording, h.runs[port*len(fleetCounters):][:len(fleetCounters)], *c))))
		stream := &h.progress.Streams[port]
		stream.Counts = stream.Add(schema.Counts{Deadlines: readsInSecond, Reads: readsInSecond})
	}
	check(h.files.Commit(context.Background(), h.progress))
}
