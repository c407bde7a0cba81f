package catalog

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/schema"
)

var builtInOnly *Catalog

func TestTablesAreWellFormed(t *testing.T) {
	drivers := []string{anyDriver}
	var patterns []string
	for _, s := range signs() {
		drivers = append(drivers, s.driver)
		patterns = append(patterns, s.patterns...)
		if !slices.Contains([]string{"bus", "board", "counter", "lacks"}, s.clue) {
			t.Errorf("bad clue in %+v", s)
		}
	}
	for _, row := range counterRows() {
		patterns = append(patterns, row.patterns...)
		if !slices.Contains(drivers, row.driver) || len(row.patterns) == 0 ||
			!slices.Contains([]schema.Group{"", fromName, schema.Traffic, schema.Congestion, schema.Errors, schema.Corrections}, row.facts.Group) ||
			(row.facts.Bits < 64) != (row.facts.Overflow == schema.Wraps || row.facts.Overflow == schema.Sticks) {
			t.Errorf("bad row %+v", row)
		}
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			t.Errorf("pattern %q: %v", pattern, err)
		}
	}
	for _, row := range recipeRows() {
		for _, part := range row.Parts {
			// mlx5's optional counters are traffic only through their recipes.
			isOptional := strings.HasPrefix(part, "rdma_") && builtIn(row.driver, part).Unit == builtIn(anyDriver, row.Counter).Unit
			if builtIn(row.driver, part).Group != schema.Traffic && builtIn(row.driver, standardFolder+part).Group != schema.Traffic && !isOptional {
				t.Errorf("%s's %s is made of %s, which is not traffic", row.driver, row.Counter, part)
			}
		}
	}
}

func TestDescribe(t *testing.T) {
	const counter, gauge = schema.Counter, schema.Gauge
	for driver, wanted := range map[string][]schema.Series{
		"mlx5": {
			{Counter: "rx_write_requests", Kind: counter, Bits: 32, Overflow: schema.Wraps},
			{Counter: "qp.out_of_buffer", Kind: counter, Group: schema.Errors, Bits: 32, Overflow: schema.Wraps},
			{Counter: "np_cnp_sent", Kind: counter, Group: schema.Congestion, Unit: schema.Packets, Bits: 64},
			{Counter: "eth.rx_prio3_pause_duration", Kind: counter, Group: schema.Congestion, Unit: schema.Microseconds, Bits: 64},
			{Counter: "eth.rx_crc_errors_phy", Kind: counter, Group: schema.Errors, Unit: schema.Packets, Bits: 64},
			{Counter: "from_a_later_kernel", Kind: counter, Bits: 64},
		},
		"rxe": {
			{Counter: "link_downed", Kind: counter, Group: schema.Errors, Bits: 64},
			{Counter: "eth.some_err", Kind: counter, Group: schema.Errors, Bits: 64},
		},
		"bnxt_re": {
			{Counter: "tx_bytes", Kind: counter, Group: schema.Traffic, Unit: schema.Bytes, Bits: 64, RefreshNs: 1e9},
			{Counter: "active_qps", Kind: gauge, Bits: 64},
		},
		"hfi1": {{Counter: "dev.SwLinkUp,32", Kind: counter, Bits: 32, Overflow: schema.Wraps}},
		"erdma": {
			{Counter: "hw_bps_limit_drop_cnt", Kind: counter, Group: schema.Congestion, Unit: schema.Packets, Bits: 64},
			{Counter: "rx_disable_drop_cnt", Kind: counter, Group: schema.Errors, Unit: schema.Packets, Bits: 64},
		},
		Cassini: {
			{Counter: "hni_tx_paused_7", Kind: counter, Group: schema.Congestion, Unit: schema.Nanoseconds, Bits: 56, Overflow: schema.Wraps},
			{Counter: "cq_sts_fq_load_47", Kind: gauge, Bits: 41},
		},
		"": {{Counter: "net.tx_bytes", Kind: counter, Group: schema.Traffic, Unit: schema.Bytes, Bits: 64}},
	} {
		for _, want := range wanted {
			if diff := cmp.Diff(want, builtInOnly.Describe(driver, want.Counter)); diff != "" {
				t.Errorf("%s:\n%s", driver, diff)
			}
		}
	}
}

func TestStandardCountersStick(t *testing.T) {
	for top, names := range map[uint64]string{
		15:        "local_link_integrity_errors excessive_buffer_overrun_errors",
		255:       "link_downed link_error_recovery port_xmit_constraint_errors port_rcv_constraint_errors",
		65535:     "symbol_error port_rcv_errors port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_discards VL15_dropped",
		1<<32 - 1: "port_xmit_wait port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets",
	} {
		for name := range strings.FieldsSeq(names) {
			if s := builtInOnly.DescribeStandard("mlx5", name, false); !s.IsSaturated(top) {
				t.Errorf("%s does not stick at %d: %+v", name, top, s)
			}
			s := builtInOnly.DescribeStandard("mlx5", name, true)
			if widens := strings.HasSuffix(name, "_data") || strings.HasSuffix(name, "_packets"); s.IsSaturated(top) == widens {
				t.Errorf("on a wide port %s is %+v", name, s)
			}
		}
	}
}

func TestCassiniItems(t *testing.T) {
	items := builtInOnly.Items(Cassini)
	if len(items) != 1922 || items[0] != 1 || items[1921] != 1922 {
		t.Fatalf("got %d items, want 1 to 1922", len(items))
	}
	var gauges, wide, defaults int
	for _, item := range items {
		s := builtInOnly.Describe(Cassini, builtInOnly.ItemName(Cassini, item))
		if s.Kind == schema.Gauge {
			gauges++
		} else if s.Bits == 56 {
			wide++
		}
		if builtInOnly.IsDefault(Cassini, s.Counter) {
			defaults++
		}
	}
	// Bytes, packets by class, paused time, pause frames, and seven of errors.
	if want := 2 + 16 + 16 + 9 + 7; gauges != 411 || wide != 1498 || defaults != want {
		t.Errorf("got %d gauges, %d counters of 56 bits and %d defaults, want 411, 1498 and %d", gauges, wide, defaults, want)
	}
	for item, want := range map[uint64]string{0: "item_0", 1: "atu_at_stall_ccp", 623: "hni_sts_tx_ok_octets", 650: "hni_tx_paused_7", 1923: "item_1923"} {
		if got := builtInOnly.ItemName(Cassini, item); got != want {
			t.Errorf("item %d is %s, want %s", item, got, want)
		}
	}
}

func TestDriver(t *testing.T) {
	for want, clues := range map[string]Clues{
		"mlx5":    {Bus: "mlx5_core.sf"},
		"irdma":   {Bus: "ice", Counters: []string{"rx_write_requests"}},
		"erdma":   {Counters: []string{"other", "hw_tx_bytes_cnt"}},
		"hfi1":    {Board: "Intel Omni-Path Host Fabric Interface Adapter 100 Series"},
		"newcard": {Bus: "newcard"},
		"":        {Counters: []string{"port_xmit_data"}},
	} {
		if got := clues.Driver(); got != want {
			t.Errorf("%+v gives %q, want %q", clues, got, want)
		}
	}
}

func TestRecipes(t *testing.T) {
	for _, c := range []struct {
		driver, has string
		scale       uint64
		parts       string
	}{
		{"mlx5", "port_xmit_data eth.tx_vport_rdma_unicast_bytes eth.tx_vport_rdma_multicast_bytes", 4, "port_xmit_data"},
		{"mlx5", "eth.tx_vport_rdma_unicast_bytes eth.tx_vport_rdma_multicast_bytes", 1, "eth.tx_vport_rdma_unicast_bytes eth.tx_vport_rdma_multicast_bytes"},
		{"mlx4", "port_xmit_data port_xmit_data_64", 4, "port_xmit_data_64"},
		{"hfi1", "port_xmit_data TxWords", 8, "port_xmit_data"},
		{"hfi1", "TxWords", 4, "TxWords"},
		{"irdma", "ip4OutOctets ip6OutOctets", 1, "ip4OutOctets ip6OutOctets"},
		{"irdma", "ip4OutOctets", 0, ""},
		{"bnxt_re", "tx_bytes port_xmit_data", 0, ""},
	} {
		var want []Recipe
		if c.parts != "" {
			want = []Recipe{{TxBytes, c.scale, strings.Fields(c.parts)}}
		}
		got := Recipes(c.driver, func(name string) bool { return slices.Contains(strings.Fields(c.has), name) })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s with %s:\n%s", c.driver, c.has, diff)
		}
	}
}

func TestPortableCounterSticksWithItsPart(t *testing.T) {
	part := builtInOnly.DescribeStandard("mlx4", "port_xmit_data", false)
	s := Recipe{TxBytes, 4, []string{part.Counter}}.Describe([]schema.Series{part})
	if !s.IsSaturated(4*(1<<32-1)) || s.Unit != schema.Bytes || s.Group != schema.Traffic {
		t.Errorf("got %+v", s)
	}
}
