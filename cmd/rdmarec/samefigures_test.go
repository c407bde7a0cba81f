package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/metrics"
	"github.com/rdmarec/rdmarec/cmd/internal/top"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
)

// The port sends 40 Gb/s, but 160 for 10 ms of every 100: that is 52 on average, and 26 GB in its 4 s.
func TestEveryOutputGivesTheSameFigures(t *testing.T) {
	const mean, peak, total = 52 * fleettest.Gbps, 160 * fleettest.Gbps, 26e9
	dir := fleettest.Fleet{
		Hosts: 1, Ports: 1, Interval: time.Millisecond, Length: 4 * time.Second,
		NIC: func(_, _ int, n *fleettest.NIC) {
			n.Tx = func(at time.Duration) float64 {
				if at%(100*time.Millisecond) < 10*time.Millisecond {
					return peak
				}
				return 40 * fleettest.Gbps
			}
		},
	}.Write(t)

	var rows []struct{ Delta, Mean, Max float64 }
	if err := json.Unmarshal(inProcess(t, "query", dir, "--counter", "tx_bytes", "--format", "json"), &rows); err != nil {
		t.Fatal(err)
	}
	if got := rows[0]; got.Delta != total || got.Mean != mean || got.Max != peak {
		t.Errorf("query gives %+v", got)
	}

	if want := `["26.0 GB","52.0 Gb/s","40.0 Gb/s","160 Gb/s","160 Gb/s"]`; !bytes.Contains(dataOfReport(t, dir), []byte(want)) {
		t.Errorf("the report lacks %s", want)
	}

	// top and metrics watch the same samples arrive, from their start.
	var view *live.View
	receiver := live.NewReceiver(live.Options{Window: 5 * time.Second, Details: true}, func(v *live.View) { view = v })
	capturetest.Replay(t, capturetest.Load(t, dir).Recordings[0], receiver)
	now := fleettest.Epoch.Add(4 * time.Second)
	var table strings.Builder
	if err := top.Print(&table, view, 5*time.Second, now); err != nil || !regexp.MustCompile(`sim0/1 +52\.0G +160G `).MatchString(table.String()) {
		t.Errorf("top prints:\n%s%v", &table, err)
	}
	valueOf := func(name string, at time.Time) float64 {
		families, _ := metrics.Gatherer(func() *live.View { return view }, func() time.Time { return at }).Gather()
		for _, family := range families {
			for _, m := range family.Metric {
				if family.GetName() == name && m.Label[1].GetValue() == "tx" {
					return m.GetGauge().GetValue() + m.GetCounter().GetValue()
				}
			}
		}
		return math.NaN()
	}
	if got := valueOf("rdmarec_peak_bytes_per_second", now); got != peak {
		t.Errorf("metrics gives a peak of %g", got)
	}
	// The last interval waits for the sample after it.
	if got := valueOf("rdmarec_bytes_total", time.Now().Add(time.Minute)); got != total-40*fleettest.Gbps/1000 {
		t.Errorf("metrics gives a total of %g", got)
	}
}

// dataOfReport returns all that a capture's report holds for its script, which is gzip in base 64.
func dataOfReport(t *testing.T, dir string) (data []byte) {
	path := filepath.Join(t.TempDir(), "report.html")
	inProcess(t, "report", dir, "-o", path)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, packed := range regexp.MustCompile(`H4sI[\w+/=]+`).FindAllString(html.UnescapeString(string(page)), -1) {
		unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
		if err != nil {
			t.Fatal(err)
		}
		part, _ := io.ReadAll(unpacked) // the caller misses what is cut short
		data = append(data, part...)
	}
	return data
}
