package report

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// measure leaves the report among the artifacts, to be looked at.
func measure(b *testing.B, dir string) {
	var html []byte
	for b.Loop() {
		html = htmlOf(b, reportOf(b, dir, query.Selection{}))
	}
	b.ReportMetric(float64(len(html))/1e6, "MB")
	check(b, os.WriteFile(filepath.Join(b.ArtifactDir(), "report.html"), html, 0o666))
	if len(html) >= 10e6 {
		b.Errorf("the report has %d bytes", len(html))
	}
}

// BenchmarkHosts reports on a job of 64 hosts of 8 ports, whose every rate is noisy.
// One port trained at half speed, and one pauses for a while, which slows them all.
func BenchmarkHosts(b *testing.B) {
	const warmup, storm, calm, checkpoint, length = 2 * time.Second, 8 * time.Second, 13 * time.Second, 17 * time.Second, 20 * time.Second
	random := rand.New(rand.NewPCG(5, 6))
	storming := func(at time.Duration) bool { return at >= storm && at < calm }
	busy := func(at time.Duration) bool {
		if storming(at) {
			return at%time.Second < 850*time.Millisecond
		}
		return at >= warmup && at < checkpoint && at%(time.Second/2) < 220*time.Millisecond
	}
	noisy := func(idle, usual, stormy float64) fleettest.Rate {
		return func(at time.Duration) float64 {
			switch noise := 0.9 + random.Float64()/10; {
			case !busy(at):
				return idle * noise
			case storming(at):
				return stormy * noise
			default:
				return usual * noise
			}
		}
	}
	dir := fleettest.Fleet{Hosts: 64, Ports: 8, Interval: time.Millisecond, Length: length,
		NIC: func(host, port int, n *fleettest.NIC) {
			n.Tx, n.Rx = noisy(4*fleettest.Gbps, 99*fleettest.Gbps, 51*fleettest.Gbps), noisy(2*fleettest.Gbps, 97*fleettest.Gbps, 50*fleettest.Gbps)
			n.Paused, n.Marks = noisy(0, 2e7*random.Float64(), 4e7*random.Float64()), noisy(0, 2e4, 2e4)
			fleettest.On(17, 3, func(n *fleettest.NIC) { n.Paused = noisy(0, 1e7, 5e8) })(host, port, n)
			fleettest.On(42, 5, fleettest.HalfSpeed)(host, port, n)
		},
		Recording: func(_ int, r *capturetest.Recording) {
			r.Command, r.Labels = []string{"./train", "--steps", "25"}, map[string]string{"job": "4711"}
			for _, at := range fleettest.Every(time.Second, time.Second, length-time.Second) {
				r.GroupCuts = append(r.GroupCuts, fleettest.Epoch.Add(at).UnixNano())
			}
		},
	}.Write(b)
	fleettest.Mark(b, dir, "load", 0)
	fleettest.Mark(b, dir, "train", warmup)
	fleettest.Mark(b, dir, "checkpoint", checkpoint)
	measure(b, dir)
}

// BenchmarkDay reports on 24 hours of one port at 1 kHz: noise, and one spike.
func BenchmarkDay(b *testing.B) {
	dir, random := b.TempDir(), rand.New(rand.NewPCG(7, 8))
	noisy := func(r fleettest.Rate) fleettest.Rate {
		return func(at time.Duration) float64 { return r(at) * (0.9 + random.Float64()/10) }
	}
	level := 0.0
	wandering := func(at time.Duration) float64 {
		if at%(700*time.Millisecond) == 0 {
			level = 60 * fleettest.Gbps * random.Float64()
		}
		return level
	}
	for from := time.Duration(0); from < day; from += time.Hour / 2 {
		times := fleettest.Every(time.Millisecond, from, from+time.Hour/2)
		r := capturetest.Recording{
			Recording: schema.Recording{ID: strconv.Itoa(int(from / time.Minute))},
			Ports:     []schema.Port{{Device: "sim0/1", BitsPerSecond: 200e9}},
			Series: []capturetest.Series{
				fleettest.Sampled(fleettest.TxBytes, "sim0/1", times, noisy(spike)), fleettest.Sampled(fleettest.RxBytes, "sim0/1", times, noisy(wandering)),
				fleettest.Sampled(fleettest.Paused, "sim0/1", times, noisy(func(at time.Duration) float64 { return spike(at) / 100 })),
			},
		}
		for _, at := range fleettest.Every(10*time.Second, from+10*time.Second, from+time.Hour/2-10*time.Second) {
			r.GroupCuts = append(r.GroupCuts, fleettest.Epoch.Add(at).UnixNano())
		}
		capturetest.Write(b, dir, r)
	}
	measure(b, dir)
}
