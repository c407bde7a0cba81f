package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

func (b tab) openSweep() { b.t.Helper(); b.openSweepOf(1, "<b>") }

// In openSweepOf, size k is 2^(10+5k) bytes. It lasts half a second, at 40(k+1) Gb/s a port, of which the benchmark reports four fifths.
func (b tab) openSweepOf(ports int, test string) {
	b.t.Helper()
	const each, sizes = 500 * time.Millisecond, 4
	dir := fleettest.Fleet{Hosts: 2, Ports: ports, Interval: time.Millisecond, Length: sizes * each, NIC: func(_, _ int, n *fleettest.NIC) {
		n.Tx = func(at time.Duration) float64 { return 40 * fleettest.Gbps * float64(1+at/each) }
		n.Rx = n.Tx
	}}.Write(b.t)
	var lines []byte
	for k := range sizes {
		start := fleettest.Epoch.Add(time.Duration(k) * each).UnixNano()
		result := schema.Result{
			StartNs: start, EndNs: start + int64(each), Benchmark: "osu", Test: test, Size: 1 << (10 + 5*k),
			Reported: float64(4000 * (k + 1)), Column: "Bandwidth", ReportedUnit: "MB/s",
		}
		encoded, err := json.Marshal(result)
		check(b.t, err)
		lines = fmt.Appendf(lines, `{"time_ns":%d,"name":"%d","output":{"host":"node01","pid":1,"result":%s}}`+"\n", start, result.Size, encoded)
	}
	check(b.t, os.WriteFile(filepath.Join(dir, "_marks-node01.jsonl"), lines, 0o666))
	b.openReport(dir, query.Selection{})
}

func testHostRate(b tab) {
	b.openSweepOf(8, "Bi-Directional")
	b.hover("#sweeps canvas", 0.1)
	b.wantPrefix("#sweeps output", "1 KiB: Bandwidth 4000 MB/s (32.0 Gb/s), on the wire 40.0 Gb/s a port, 320 Gb/s a host, 640 Gb/s both ways")
	b.wantTexts("#sweeps .key > span", "a port, on the wire", "the benchmark's Bandwidth", "a host's ports together", "both ways")
}

func testSweep(b tab) {
	b.openSweep()
	b.wantTexts("#capture button", "1 KiB", "32 KiB", "1 MiB", "32 MiB")
	if b.hover("#axis", 0.6); !strings.HasSuffix(b.text("#moment"), " · 1 MiB") {
		b.t.Errorf("the ruler reads %q", b.text("#moment"))
	}
	b.wantTexts("#sweeps h3", "osu: <b>")
	b.wantTexts("#sweeps td button", "1 KiB", "32 KiB", "1 MiB", "32 MiB")
	b.hover("#sweeps canvas", 0.6)
	if got, want := b.text("#sweeps output"), "1 MiB: Bandwidth 12000 MB/s (96.0 Gb/s), on the wire 120 Gb/s"; !strings.HasPrefix(got, want) {
		b.t.Errorf("the cursor reads %q, want %q", got, want)
	}
	// The scale is 196 pixels high and ends at 160 Gb/s, so that size's points lie at these heights.
	for y, isWire := range map[int]bool{10 + 196/4: true, 10 + 196*2/5: false} {
		if color := b.ink("#sweeps canvas", y, 0.625, 0.63)[0]; color[3] < 200 || (color[2] > color[0]) != isWire {
			b.t.Errorf("the colour at height %d is %v, want blue for the wire and orange for the benchmark", y, color)
		}
	}
	b.clickOn("#sweeps summary")
	b.clickOn("#sweeps tr:nth-child(2) button")
	b.wantView(0.5, 1)
}
