package main

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

func TestEveryNICGivesTrueBytes(t *testing.T) {
	for name, c := range map[string]struct {
		layout string
		want   map[string]int64
	}{
		"InfiniBand counts words, whatever the lanes": {`
			P/rate 25 Gb/sec (1X EDR)
			P/counters/port_rcv_data 0 → 1000
			P/counters/port_rcv_packets 5 → 12`,
			map[string]int64{"rx_bytes": 4000, "port_rcv_data": 1000, "rx_packets": 7, "tx_bytes": -1}},
		"counters_ext wins": {`
			P/counters/port_xmit_data 4294967295
			P/counters_ext/port_xmit_data_64 5000000000 → 5000001000`,
			map[string]int64{"tx_bytes": 4000}},
		"hfi1 counts flits": {`
			mlx5_0/device/driver -> ../../../bus/pci/drivers/hfi1
			P/hw_counters/SwLinkUp,32 1 → 2
			P/counters/port_xmit_data 0 → 1000
			P/hw_counters/TxWords 0 → 1900`,
			map[string]int64{"tx_bytes": 8000, "SwLinkUp,32": 1}},
		"efa counts bytes": {`
			mlx5_0/device/uevent DRIVER=efa
			P/hw_counters/tx_bytes 0 → 1000
			P/hw_counters/send_bytes 0 → 900
			P/hw_counters/tx_pkts 0 → 3
			P/hw_counters/lifespan 10`,
			map[string]int64{"tx_bytes": 1000, "tx_packets": 3, "lifespan": -1}},
		"erdma":             {"P/hw_counters/tx_bytes_cnt 0 → 1000", map[string]int64{"tx_bytes": 1000}},
		"erdma, the vendor": {"P/hw_counters/hw_tx_bytes_cnt 0 → 1000", map[string]int64{"tx_bytes": 1000}},
		"bnxt_re has two sets": {`
			mlx5_0/device/uevent DRIVER=bnxt_en
			P/counters/port_xmit_data 0 → 250
			P/hw_counters/tx_bytes 0 → 1000`,
			map[string]int64{"tx_bytes": 1000}},
		"irdma adds IPv4 and IPv6": {`
			P/hw_counters/ip4OutOctets 7 → 607
			P/hw_counters/ip6OutOctets 0 → 400`,
			map[string]int64{"tx_bytes": 1000}},
		"mana": {`
			P/hw_counters/requester_timeout 0
			P/hw_counters/rx_bytes 0 → 1000
			P/hw_counters/current_rate 7 → 9`,
			map[string]int64{"rx_bytes": 1000, "current_rate": -1}},
		"hns has only packets": {`
			P/hw_counters/tx_err_pkt 0
			P/hw_counters/tx_pkt 0 → 3`,
			map[string]int64{"tx_packets": 3, "tx_bytes": -1}},
		"ionic": {`
			P/hw_counters/rx_rdma_ucast_bytes 0 → 999
			P/hw_counters/rx_rdma_mcast_bytes 0 → 1
			P/hw_counters/tx_rdma_cnp_pkts 18446744073709551615`,
			map[string]int64{"rx_bytes": 1000, "tx_rdma_cnp_pkts": -1}},
	} {
		t.Run(name, func(t *testing.T) {
			tree := newSysfsTree(t, c.layout)
			tree.record()
			want := map[string]int64{}
			for counter, delta := range c.want {
				want["mlx5_0/1 "+counter] = delta
			}
			tree.expectDeltas(want)
		})
	}
}

// 1,625,000,000 words in a second are 52 Gb/s.
func TestTheTableScalesWordsOnce(t *testing.T) {
	tree := newSysfsTree(t, "P/counters/port_xmit_data 0 → 1625000000")
	tree.changes += "; sleep 0.95"
	tree.record()
	want := 52 / tree.expectDeltas(map[string]int64{"mlx5_0/1 tx_bytes": 6.5e9})["mlx5_0/1 tx_bytes"].Seconds
	table, _ := tree.run("query", tree.capture)
	row := regexp.MustCompile(`(?m)^.*tx_bytes.*$`).FindString(table)
	for _, cell := range regexp.MustCompile(`([\d.]+) Gb/s`).FindAllStringSubmatch(row, -1) {
		if shown, _ := strconv.ParseFloat(cell[1], 64); math.Abs(shown/want-1) < 0.01 {
			return
		}
	}
	t.Errorf("no mean of %.1f Gb/s in\n%s", want, table)
}

func TestStuckCountersShowAsSaturated(t *testing.T) {
	tree := newSysfsTree(t, `
		P/counters/port_xmit_wait 4294967295
		P/counters/link_downed 255
		P/counters/port_xmit_data 4294967295
		P/counters/symbol_error 254 → 255`)
	tree.record()
	rows := tree.query()
	table, _ := tree.run("query", tree.capture)
	for counter, stuck := range map[string]bool{"port_xmit_wait": true, "link_downed": true, "tx_bytes": true, "symbol_error": false} {
		row := rows["mlx5_0/1 "+counter]
		shown := regexp.MustCompile(counter + ".*saturated").MatchString(table)
		if slices.Contains(row.Notes, "saturated") != stuck || (row.Mean == nil) != stuck || shown != stuck {
			t.Errorf("%s: got %+v and\n%s", counter, row, table)
		}
	}
}

func (tree *sysfsTree) expectOnlyAReset(counters ...string) {
	tree.Helper()
	rows := tree.query()
	for _, counter := range counters {
		row := rows["mlx5_0/1 "+counter]
		if !slices.Contains(row.Notes, "reset") || slices.Contains(row.Notes, "wrapped") || *row.Delta != 0 || row.Max != nil && *row.Max != 0 {
			tree.Errorf("%s is %+v, want a reset that adds nothing", counter, row)
		}
	}
}

func TestAFallOf64BitsIsAReset(t *testing.T) {
	tree := newSysfsTree(t, `
		P/counters/port_xmit_data 9000000000 → 100
		P/counters/port_rcv_data 9000000000 → 8999999999
		P/hw_counters/np_cnp_sent 9000000000 → 100`)
	tree.record()
	tree.expectOnlyAReset("port_xmit_data", "port_rcv_data", "tx_bytes", "rx_bytes", "np_cnp_sent")
}

func TestAFallOf32BitsIsAWrapOnlyIfItCouldBe(t *testing.T) {
	// 486 million in a longer time than this could be a wrap.
	const longestGap = 48 * time.Millisecond
	for range 20 {
		tree := newSysfsTree(t, `
			P/hw_counters/rx_write_requests 3809045607 → 0
			P/hw_counters/rx_read_requests 4294967290 → 4`)
		tree.record()
		samples := tree.samples()["mlx5_0/1 rx_write_requests"]
		fall := slices.IndexFunc(samples, func(s treeSample) bool { return s.Value == 0 })
		if fall > 0 && samples[fall].TimeNs-samples[fall-1].TimeNs < int64(longestGap) {
			tree.expectOnlyAReset("rx_write_requests")
			tree.expectDeltas(map[string]int64{"mlx5_0/1 rx_read_requests": 10})
			return
		}
	}
	t.Fatal("the fall was never caught between two close reads")
}

func TestPublicSysfsTrees(t *testing.T) {
	trees := testenv.Setting(t, "RDMAREC_SYSFS_TREES", "the folder of public sysfs trees")
	h100 := map[string]int64{"mlx5_bond_0/1": 921770677727356}
	for _, n := range []int{0, 1, 4, 5, 6, 7, 8, 9} {
		h100[fmt.Sprintf("mlx5_%d/1", n)] = 921770677727356
	}
	for name, c := range map[string]struct {
		sent      map[string]int64
		series    int
		saturated int
	}{
		// A port has its files, less lifespan, and the portable counters that they make.
		"procfs":              {map[string]int64{"hfi1_0/1": 2188466612344, "mlx4_0/1": 106036453180, "mlx4_0/2": 106161427560, "mlx5_0/1": 11523046035392}, 3*(17+4) + 21 + 24 + 4, 0},
		"gpud-h100":           {h100, 9 * (21 + 25 + 4), 9 + 1},
		"rdma-exporter/basic": {map[string]int64{"mlx5_0/1": 4 * 123, "mlx5_0/2": 4 * 789}, 3 + 2 + 1 + 1, 0},
		"rdma-exporter/efa":   {map[string]int64{"rdmap0s0/1": 456}, 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			tree := &sysfsTree{T: t, root: filepath.Join(trees, name), capture: t.TempDir(), changes: ":"}
			tree.record()
			samples, rows, saturated := tree.samples(), tree.query(), 0
			for port, want := range c.sent {
				if got := samples[port+" tx_bytes"]; len(got) < 2 || got[0].Value != want || got[len(got)-1].Value != want {
					t.Errorf("%s sent %+v, want %d", port, got, want)
				}
			}
			for series, row := range rows {
				if slices.Contains(row.Notes, "saturated") {
					saturated++
				} else if *row.Delta != 0 {
					t.Errorf("%s moved: %+v", series, row)
				}
			}
			if len(rows) != c.series || saturated != c.saturated {
				t.Errorf("got %d series, %d of them saturated; want %d and %d", len(rows), saturated, c.series, c.saturated)
			}
		})
	}
}
