package catalog

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/schema"
)

// expectMeanings takes lines of "GROUP UNIT NAME...", with - for none.
func expectMeanings(t *testing.T, driver, table string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		fields := strings.Fields(line)
		group, unit := schema.Group(strings.TrimPrefix(fields[0], "-")), schema.Unit(strings.TrimPrefix(fields[1], "-"))
		for _, name := range fields[2:] {
			if got := builtInOnly.Describe(driver, name); got.Group != group || got.Unit != unit {
				t.Errorf("%s's %s has group %q and unit %q, want %q and %q", driver, name, got.Group, got.Unit, group, unit)
			}
		}
	}
}

func TestPlainNamesGiveGroupAndUnit(t *testing.T) {
	expectMeanings(t, "newcard", `
		error       -        rx_icrc_errors LinkErr CRCErrors ack_timeout ack_time_out rto_timeouts fast_retransmits seq_naks_rcvd qp.foo_err dev.rx_drops
		error       -        pause_storm_errors eth.rx_missed_errors retries_exceeded max_retry_exceeded
		error       packets  retrans_pkts rx_dropped_packets
		error       bytes    tx_retx_bytes
		congestion  -        tx_pause rx_cnps sentCNPs RxECNMarked
		congestion  us       rx_pause_duration_us rx_paused_usecs rx_prio3_pause_microseconds
		congestion  ns       tx_paused_ns
		-           us       stall_time_us busy_usec_total
		-           bytes    payload_bytes InOctets cos3_bytes`)
}

func TestOtherNamesGiveNoGroup(t *testing.T) {
	expectMeanings(t, "newcard", `
		-  -        interrupts transferred terror deferred kernel_calls snake bus focus status errand bytes us
		-  -        error_mask last_error_code ack_timeout_us timeout_value max_retransmits pause_threshold pfc_enabled ecn_capable
		-  -        pause_quanta error_rate no_errors errors_injected corrected_errors xdp_drop latency_us max_bytes bytes_per_sec
		-  -        rx_64_bytes sent_to_us eth.rx3_wqe_err eth.rx_queue_0_drops eth.[2]:rx_errors eth.rx_pause_enabled eth.mac_filter_discards
		-  packets  no_error_packets eth.rx3_packets`)
}

func TestDriversCounters(t *testing.T) {
	for driver, table := range map[string]string{
		"bnxt_re": `
			error       -        local_ack_timeout_err packet_seq_err out_of_sequence out_of_buffer rnr_nak_retry_err rx_out_of_buffer max_retry_exceeded rnr_naks_rcvd
			error       packets  tx_roce_discards rx_roce_errors
			congestion  packets  np_cnp_pkts eth.rx_pause_frames
			congestion  us       eth.pfc_pri3_rx_duration_us
			-           -        resize_cq_cnt rx_read_resp`,
		"mlx5": `
			congestion  %        eth.outbound_pci_stalled_rd
			congestion  -        eth.outbound_pci_stalled_wr_events eth.rx_buffer_passed_thres_phy
			congestion  us       eth.rx_prio3_pause_duration@eth1
			error       packets  eth.outbound_pci_buffer_overflow eth.rx_symbol_err_phy eth.tx_errors_phy
			error       -        eth.tx_pci_signal_integrity vport_out_of_buffer
			-           bytes    rdma_tx_bytes qp.rdma_rx_bytes eth.rx_bytes_phy
			-           packets  eth.rx_65_to_127_bytes_phy eth.rx_steer_missed_packets
			-           -        eth.rx_err_lane_0_phy eth.rx_xdp_drop eth.rx_arfs_err eth.tx5_cqe_err`,
		"mana":  "congestion packets dev.sent_cnps dev.received_ecns\nerror - requester_retries_exceeded total_fatal_error responder_rnr_nak",
		"mlx4":  "error - sq_num_tree sq_num_rree\n- - rq_num_wrfe",
		"irdma": "error packets eth.rx_dropped.nic RetransSegs",
		"ionic": "error packets eth.frames_rx_bad_fcs\ncongestion us eth.rx_pripause_3_1us_count",
		"hfi1":  "error - RxICrcErr SwLinkDown,32\n- - CceIntMapCorErr TxWaitVL0",
	} {
		expectMeanings(t, driver, table)
	}
	if s := builtInOnly.Describe("bnxt_re", "eth.rx_pause_frames"); s.RefreshNs != 1e9 {
		t.Errorf("got %+v, want a refresh of 1 s", s)
	}
}

func TestWhichStatisticsAreRecordedByDefault(t *testing.T) {
	for name, want := range map[string]bool{
		"eth.rx_missed_errors": true, "eth.mac_filter_discards": true, "eth.rx_fec_bins@eth0": true,
		"eth.rx_bytes@crc0": false, "eth.rx3_wqe_err": false,
	} {
		if got := builtInOnly.IsDefault("newcard", name); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestStoredSeriesGainOnlyGroupsAndUnits(t *testing.T) {
	type series = schema.Series
	const counter = schema.Counter
	for _, c := range []struct {
		driver       string
		stored, want series
	}{
		{"mlx5", series{Counter: "vport_out_of_buffer", Kind: counter, Bits: 64}, series{Group: schema.Errors}},
		{"", series{Counter: "stall_us", Kind: counter}, series{Unit: schema.Microseconds}},
		{"", series{Counter: "port_xmit_wait", Kind: counter}, series{Group: schema.Congestion, Unit: "ticks"}},
		{"efa", series{Counter: "rx_drops", Kind: counter, Group: schema.Congestion}, series{Group: schema.Congestion, Unit: schema.Packets}},
		// Neither a percentage that was stored as a counter nor the user's gauge counts events.
		{"mlx5", series{Counter: "eth.outbound_pci_stalled_rd", Kind: counter}, series{}},
		{"", series{Counter: "queue_errors", Kind: schema.Gauge}, series{}},
	} {
		got, want := c.stored, c.stored
		want.Group, want.Unit = c.want.Group, c.want.Unit
		Complete(c.driver, &got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.stored.Counter, diff)
		}
	}
}

func TestUnmatchedRows(t *testing.T) {
	c, err := parse([]byte("name,item\nnamed,7\nout_of_buffer\neth.rx_pause\nDepth\nb\nc\nd\ne\n"))
	if err != nil {
		t.Fatal(err)
	}
	got := c.Unmatched([]string{"item_7", "qp.out_of_buffer", "eth.rx_pause@eth0", "depth"})
	if len(got) != 3 || !strings.HasSuffix(got[0], `line 5: no counter is called "Depth": the nearest is "depth"`) || !strings.Contains(got[2], "; 2 of the rows") {
		t.Errorf("got %q", got)
	}
}

func FuzzGuess(f *testing.F) {
	f.Add("RxECNMrkd_us_cnt")
	f.Fuzz(func(t *testing.T, name string) {
		if group, _ := guess(name); group == schema.Traffic {
			t.Errorf("%q is taken for traffic, which would count bytes twice", name)
		}
	})
}
