package report

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

var epoch = time.Date(2026, 3, 4, 9, 30, 0, 0, time.UTC)

const gbps = 1e9 / 8

var (
	txBytes      = schema.Series{Counter: "tx_bytes", Group: schema.Traffic, Unit: schema.Bytes}
	rxBytes      = schema.Series{Counter: "rx_bytes", Group: schema.Traffic, Unit: schema.Bytes}
	paused       = schema.Series{Counter: "tx_paused_ns", Group: schema.Congestion, Unit: schema.Nanoseconds}
	ecnMarks     = schema.Series{Counter: "rx_ecn_marks", Group: schema.Congestion, Unit: schema.Packets}
	symbolErrors = schema.Series{Counter: "symbol_error", Group: schema.Errors, Bits: 16, Overflow: schema.Sticks}
	corrected    = schema.Series{Counter: "fec_corrected", Group: schema.Errors}
)

// A rate gives the units a second in the interval that starts at a time since the epoch.
type rate func(time.Duration) float64

func steady(perSecond float64) rate { return func(time.Duration) float64 { return perSecond } }

// every returns the times from one to another, both included.
func every(step, from, to time.Duration) (times []time.Duration) {
	for at := from; at <= to; at += step {
		times = append(times, at)
	}
	return times
}

func sampled(facts schema.Series, device string, times []time.Duration, r rate) capturetest.Series {
	facts.Device, facts.Kind, facts.Source = device, schema.Counter, schema.SourceSim
	s := capturetest.Series{Series: facts, Samples: make([]capturetest.Sample, len(times))}
	total := 0.0
	for i, at := range times {
		if i > 0 {
			total += r(times[i-1]) * (at - times[i-1]).Seconds()
		}
		s.Samples[i] = capturetest.Sample{TimeNs: epoch.UnixNano() + int64(at), Value: uint64(total + 0.5)}
	}
	return s
}

// A nic is a simulated port, whose facts and rates a test may change.
type nic struct {
	schema.Port
	tx, rx, paused, marks, errors, corrected rate
}

// A fleet is hosts node01 and up, each with ports sim0/1 and up.
type fleet struct {
	hosts, ports int
	// interval and length are 100 ms and 2 s unless set.
	interval, length time.Duration
	// nic and recording, if set, change what is healthy. Hosts count from 1.
	nic       func(host, port int, n *nic)
	recording func(host int, r *capturetest.Recording)
}

func (f fleet) write(t testing.TB) (dir string) {
	dir = t.TempDir()
	if f.interval == 0 {
		f.interval, f.length = 100*time.Millisecond, 2*time.Second
	}
	times := every(f.interval, 0, f.length)
	for host := 1; host <= f.hosts; host++ {
		r := capturetest.Recording{Recording: schema.Recording{Host: fmt.Sprintf("node%02d", host)}}
		for port := range f.ports {
			n := nic{
				Port: schema.Port{
					Device: fmt.Sprintf("sim%d/1", port), Driver: "sim", Firmware: "1.0", State: "ACTIVE", LinkLayer: "Ethernet",
					BitsPerSecond: 200e9, Width: 4, MTU: 4096, PCILink: "16.0 GT/s x16",
				},
				tx: steady(80 * gbps), rx: steady(80 * gbps), paused: steady(1e6), marks: steady(1000), errors: steady(0), corrected: steady(0),
			}
			if f.nic != nil {
				f.nic(host, port, &n)
			}
			rates := []rate{n.tx, n.rx, n.paused, n.marks, n.errors, n.corrected}
			for i, facts := range []schema.Series{txBytes, rxBytes, paused, ecnMarks, symbolErrors, corrected} {
				facts.Stream = port
				r.Series = append(r.Series, sampled(facts, n.Device, times, rates[i]))
			}
			counts := schema.Counts{Deadlines: int64(len(times)), Reads: int64(len(times))}
			r.Streams = append(r.Streams, schema.Stream{ID: port, Device: n.Device, Source: schema.SourceSim, IntervalNs: int64(f.interval), Counts: counts})
			r.Ports = append(r.Ports, n.Port)
		}
		if f.recording != nil {
			f.recording(host, &r)
		}
		capturetest.Write(t, dir, r)
	}
	return dir
}

func mark(t testing.TB, dir, name string, at time.Duration) {
	t.Helper()
	check(t, sink.Mark(dir, name, epoch.Add(at)))
}

func reportOf(t testing.TB, dir string, selection query.Selection) *report {
	t.Helper()
	c, err := query.Open(t.Context(), dir)
	check(t, err)
	r, err := read(t.Context(), c, selection)
	check(t, err)
	return r
}

func htmlOf(t testing.TB, r *report) []byte {
	t.Helper()
	var out bytes.Buffer
	check(t, r.write(&out))
	return out.Bytes()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
