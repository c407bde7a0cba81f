// Package fleettest writes captures of simulated hosts that are healthy but for what a test changes.
package fleettest

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/schema"
)

// Epoch is when every fleet starts.
var Epoch = time.Date(2026, 3, 4, 9, 30, 0, 0, time.UTC)

// Gbps is a gigabit a second, in bytes.
const Gbps = 1e9 / 8

// The counters of a NIC.
var (
	TxBytes      = schema.Series{Counter: "tx_bytes", Group: schema.Traffic, Unit: schema.Bytes}
	RxBytes      = schema.Series{Counter: "rx_bytes", Group: schema.Traffic, Unit: schema.Bytes}
	Paused       = schema.Series{Counter: "tx_paused_ns", Group: schema.Congestion, Unit: schema.Nanoseconds}
	ecnMarks     = schema.Series{Counter: "rx_ecn_marks", Group: schema.Congestion, Unit: schema.Packets}
	symbolErrors = schema.Series{Counter: "symbol_error", Group: schema.Errors, Bits: 16, Overflow: schema.Sticks}
	corrected    = schema.Series{Counter: "fec_corrected", Group: schema.Errors}
)

// A Rate gives the units a second in the interval that starts at a time since the epoch.
type Rate func(time.Duration) float64

// Steady returns a rate that never changes.
func Steady(perSecond float64) Rate { return func(time.Duration) float64 { return perSecond } }

// Every returns the times from one to another, both included.
func Every(step, from, to time.Duration) (times []time.Duration) {
	for at := from; at <= to; at += step {
		times = append(times, at)
	}
	return times
}

// Sampled returns a simulated counter that rises at a rate.
func Sampled(facts schema.Series, device string, times []time.Duration, r Rate) capturetest.Series {
	facts.Device, facts.Kind, facts.Source = device, schema.Counter, schema.SourceSim
	s := capturetest.Series{Series: facts, Samples: make([]capturetest.Sample, len(times))}
	total := 0.0
	for i, at := range times {
		if i > 0 {
			total += r(times[i-1]) * (at - times[i-1]).Seconds()
		}
		s.Samples[i] = capturetest.Sample{TimeNs: Epoch.UnixNano() + int64(at), Value: uint64(total + 0.5)}
	}
	return s
}

// A NIC is a simulated port, whose facts and rates a test may change.
type NIC struct {
	schema.Port
	Tx, Rx, Paused, Marks, Errors, Corrected Rate
}

// A Fleet is hosts node01 and up, each with ports sim0/1 and up.
type Fleet struct {
	Hosts, Ports int
	// Interval and Length are 100 ms and 2 s unless set.
	Interval, Length time.Duration
	// NIC and Recording, if set, change what is healthy. Hosts count from 1.
	NIC       func(host, port int, n *NIC)
	Recording func(host int, r *capturetest.Recording)
}

// Write returns the folder of the fleet's capture.
func (f Fleet) Write(t testing.TB) (dir string) {
	dir = t.TempDir()
	if f.Interval == 0 {
		f.Interval, f.Length = 100*time.Millisecond, 2*time.Second
	}
	times := Every(f.Interval, 0, f.Length)
	for host := 1; host <= f.Hosts; host++ {
		r := capturetest.Recording{Recording: schema.Recording{Host: fmt.Sprintf("node%02d", host)}}
		for port := range f.Ports {
			n := NIC{
				Port: schema.Port{
					Device: fmt.Sprintf("sim%d/1", port), Driver: "sim", Firmware: "1.0", State: "ACTIVE", LinkLayer: "Ethernet",
					BitsPerSecond: 200e9, Width: 4, MTU: 4096, PCILink: "16.0 GT/s x16",
				},
				Tx: Steady(80 * Gbps), Rx: Steady(80 * Gbps), Paused: Steady(1e6), Marks: Steady(1000), Errors: Steady(0), Corrected: Steady(0),
			}
			if f.NIC != nil {
				f.NIC(host, port, &n)
			}
			rates := []Rate{n.Tx, n.Rx, n.Paused, n.Marks, n.Errors, n.Corrected}
			for i, facts := range []schema.Series{TxBytes, RxBytes, Paused, ecnMarks, symbolErrors, corrected} {
				facts.Stream = port
				r.Series = append(r.Series, Sampled(facts, n.Device, times, rates[i]))
			}
			counts := schema.Counts{Deadlines: int64(len(times)), Reads: int64(len(times))}
			r.Streams = append(r.Streams, schema.Stream{ID: port, Device: n.Device, Source: schema.SourceSim, IntervalNs: int64(f.Interval), Counts: counts})
			r.Ports = append(r.Ports, n.Port)
		}
		if f.Recording != nil {
			f.Recording(host, &r)
		}
		capturetest.Write(t, dir, r)
	}
	return dir
}

// Mark starts a phase at a time since the epoch.
func Mark(t testing.TB, dir, name string, at time.Duration) {
	t.Helper()
	if err := capture.AppendMarks(dir, []capture.MarkLine{{Mark: schema.Mark{TimeNs: Epoch.Add(at).UnixNano(), Name: name}}}, math.MaxInt64); err != nil {
		t.Fatal(err)
	}
}

// HalfSpeed has a link train with half its lanes.
func HalfSpeed(n *NIC) { n.BitsPerSecond, n.Width = 100e9, 2 }

// On changes one port of a fleet.
func On(host, port int, change func(*NIC)) func(int, int, *NIC) {
	return OnEach(func(h, p int) bool { return h == host && p == port }, change)
}

// OnEach changes some ports of a fleet.
func OnEach(applies func(host, port int) bool, change func(*NIC)) func(int, int, *NIC) {
	return func(host, port int, n *NIC) {
		if applies(host, port) {
			change(n)
		}
	}
}
