package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/schema"
)

func TestAThousandHostsFitAScreen(t *testing.T) {
	const hosts = 1000
	dir := t.TempDir()
	for host := range hosts {
		port := schema.Port{Device: "mlx5_0/1", Driver: "mlx5_core", Firmware: "28.1", State: "ACTIVE", BitsPerSecond: 400e9}
		counts, bytes := schema.Counts{Deadlines: 2, Reads: 2}, uint64(1e9)
		switch host {
		case 77:
			port.Firmware = "27.9"
		case 404:
			counts = schema.Counts{Deadlines: 4, Reads: 2, Missed: 2}
		case 512:
			bytes = 1e6
		}
		capturetest.Write(t, dir, capturetest.Recording{
			Recording: schema.Recording{Host: fmt.Sprint("node", host)}, Ports: []schema.Port{port},
			Streams: []schema.Stream{{Device: port.Device, IntervalNs: 1e9, Counts: counts}},
			Series: []capturetest.Series{{
				Series:  schema.Series{Device: port.Device, Counter: "tx_bytes", Kind: schema.Counter, Group: schema.Traffic, Unit: schema.Bytes},
				Samples: []capturetest.Sample{{TimeNs: 1_800_000_000e9}, {TimeNs: 1_800_000_001e9, Value: bytes}},
			}},
		})
	}
	for _, c := range []struct {
		args        string
		least, most int
		shows       []string
	}{
		{"info", 5, 30, []string{"27.9", "node77", "node404"}},
		{"query", 5, 30, []string{"8.00 Mb/s  node512 mlx5_0/1", "8.00 Gb/s"}},
		{"info --all", 3 * hosts, 4 * hosts, nil},
		{"query --all", hosts, hosts + 10, nil},
		{"info --format csv", hosts + 1, hosts + 1, nil},
		{"query --format csv", hosts + 1, hosts + 1, nil},
	} {
		out := inProcess(t, append(strings.Fields(c.args), dir)...)
		if lines := bytes.Count(out, []byte("\n")); lines < c.least || lines > c.most {
			t.Errorf("%s prints %d lines, want %d to %d", c.args, lines, c.least, c.most)
		}
		for _, want := range c.shows {
			if !bytes.Contains(out, []byte(want)) {
				t.Errorf("%s does not show %q:\n%s", c.args, want, out)
			}
		}
	}
}
