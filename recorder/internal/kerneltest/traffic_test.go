//go:build kernel && linux

package kerneltest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

func sentPackets(t *testing.T) int64 {
	return numberAfter(t, "sent_pkts", shell(t, "rdma statistic show link rxe0/1"))
}

func TestCountersAgreeWithTheKernelsTools(t *testing.T) {
	// veth counts in ethtool only what it receives through GRO.
	shell(t, "ethtool -K veth0 gro on; ethtool -K veth1 tso off")
	defer shell(t, "ethtool -K veth0 gro off; ethtool -K veth1 tso on")

	before := sentPackets(t)
	auto := start(t, nobody, "--device rxe0 --rate 100Hz --counter *_pkts --counter tx_packets --counter eth.*", "rxe0")
	files := start(t, nobody, "--device rxe0 --source sysfs --rate 20Hz", "rxe0")
	shell(t, "rdma-traffic 2")
	// ARP may speak at any time, so ethtool is asked on both sides of the last read.
	const statistics = "ethtool -S veth0"
	early := shell(t, statistics)
	time.Sleep(200 * time.Millisecond) // for the last packets, and the cache of sysfs
	auto.stop()
	late := shell(t, statistics)
	files.stop()
	sent := sentPackets(t) - before
	t.Logf("%d packets were sent", sent)
	if sent == 0 {
		t.Fatal("there was no traffic")
	}
	for _, c := range []*capture{auto, files} {
		c.expect("SELECT counter, sum(delta) FROM s WHERE counter IN ('sent_pkts', 'tx_packets') GROUP BY 1 ORDER BY 1",
			fmt.Sprintf("sent_pkts,%d\ntx_packets,%[1]d", sent))
		if got := c.ask("query", "--counter sent_pkts")[0].Delta; got != uint64(sent) {
			t.Errorf("query gives a delta of %d", got)
		}
	}

	last := auto.sql("SELECT counter[5:] || ' ' || arg_max(value, time_ns) FROM s WHERE counter LIKE 'eth.%' GROUP BY counter")
	for _, line := range strings.Split(late, "\n")[1:] {
		name, _, _ := strings.Cut(strings.TrimSpace(line), ":")
		if got, least, most := numberAfter(t, name, last), numberAfter(t, name, early), numberAfter(t, name, late); got < least || got > most {
			t.Errorf("%s ends at %d, but ethtool says %d to %d", name, got, least, most)
		}
	}
	auto.expect("SELECT sum(delta) > 0 FROM s WHERE counter LIKE 'eth.%'", "true")

	port := auto.metadata().Ports[0]
	if port.Driver != "rxe" || port.State != "ACTIVE" || port.Interface != "veth0" || port.MTU == 0 {
		t.Errorf("the port's facts are %+v", port)
	}
}

func optionalCounters(t *testing.T) string { return shell(t, "rdma statistic mode link rxe0/1") }

func TestEnableTakesBackOnlyItsOwn(t *testing.T) {
	if !patched() {
		refuses(t, root, "--enable cc_rx_ce_pkts", 2, "no selected port has optional counters")
		return
	}
	refuses(t, nobody, "--enable cc_rx_ce_pkts", 1, "needs CAP_NET_ADMIN")
	shell(t, "rdma statistic set link rxe0/1 optional-counters cc_tx_cnp_pkts")
	defer shell(t, "rdma statistic unset link rxe0/1 optional-counters")
	found := optionalCounters(t)

	refuses(t, root, "--enable cc_rx_ce_pkts --enable cc_rx_ce", 2, "the optional counters are cc_rx_ce_pkts")
	c := record(t, root, "--device rxe0 --enable cc_rx_ce_pkts --enable cc_tx_cnp_pkts --duration 3s")
	if left := optionalCounters(t); left != found {
		t.Errorf("the port was found as %q and left as %q", found, left)
	}
	c.expect("SELECT DISTINCT counter FROM s WHERE counter LIKE 'cc%' ORDER BY 1", "cc_rx_ce_pkts\ncc_tx_cnp_pkts")
	rates := c.ask("query", "--counter cc_rx_ce_pkts")[0]
	expectNear(t, "the rate of cc_rx_ce_pkts", float64(rates.Delta)/rates.Seconds, 100_000, 0.01)
}

// These two sets of counters give replies of equal length.
func TestAnotherToolSwitchesCounters(t *testing.T) {
	needsPatch(t)
	const set = "rdma statistic set link rxe0/1 optional-counters "
	shell(t, set+"cc_rx_cnp_pkts")
	defer shell(t, "rdma statistic unset link rxe0/1 optional-counters")
	c := start(t, nobody, "--device rxe0 --counter cc_* --rate 100Hz", "rxe0")
	shell(t, set+"cc_tx_cnp_pkts; sleep 2;"+set+"cc_rx_cnp_pkts; sleep 1")
	c.stop()
	for counter, want := range map[string]float64{"cc_rx_cnp_pkts": 10_000, "cc_tx_cnp_pkts": 1000} {
		rates := c.ask("query", "--counter "+counter)[0]
		expectNear(t, "the rate of "+counter, float64(rates.Delta)/rates.Seconds, want, 0.05)
	}
	if got := events(c.metadata(), schema.CountersChanged); len(got) != 4 {
		t.Errorf("the events are %q, want two for each counter", got)
	}
}

func TestAKilledRecorderLeavesNothingOn(t *testing.T) {
	flags, settings := "--device rxe0 --per-qp pid --rate 100Hz", "rdma statistic qp mode link rxe0/1"
	if patched() {
		flags, settings = flags+" --enable cc_rx_ce_pkts", settings+"; rdma statistic mode link rxe0/1"
	}
	found := shell(t, settings)
	c := start(t, root, flags, "rxe0")
	if shell(t, settings) == found {
		t.Errorf("the port is still %q", found)
	}
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait() // until the standard error is closed, which the guard holds too
	if left := shell(t, settings); left != found {
		t.Errorf("the port was found as %q and left as %q", found, left)
	}
}

func TestPerQPSets(t *testing.T) {
	const mode = "rdma statistic qp mode link rxe0/1"
	found := shell(t, mode)
	refuses(t, nobody, "--per-qp pid", 1, "needs CAP_NET_ADMIN")
	c := start(t, root, "--device rxe0 --per-qp pid --rate 100Hz", "rxe0")
	var guest *capture
	if patched() {
		guest = start(t, nobody, "--device rxe0 --per-qp pid --counter qp.sent_pkts --counter link_downed --rate 100Hz", "rxe0")
		// The third process is given the number of a set that has gone.
		shell(t, "rdma-traffic 3 & rdma-traffic 3; wait $!; rdma-traffic 2")
		guest.stop()
	}
	c.stop()
	if left := shell(t, mode); left != found {
		t.Errorf("the port was found as %q and left as %q", found, left)
	}
	if !patched() {
		if !strings.Contains(c.stderr.String(), "no per-QP counter set appeared") {
			t.Error("there was no warning of a driver that makes no set")
		}
		return
	}

	const sets = "SELECT count(*) FILTER (sent > 0) FROM (SELECT sum(delta) AS sent FROM s WHERE counter = 'qp.sent_pkts' GROUP BY device)"
	c.expect(sets, "3")
	guest.expect(sets, "3")
	t.Log(c.sql("SELECT device, sum(delta) FROM s WHERE counter LIKE '%sent_pkts' GROUP BY 1 ORDER BY 1"))
	c.expect("SELECT sum(delta) FILTER (counter = 'qp.sent_pkts') <= sum(delta) FILTER (counter = 'sent_pkts') FROM s", "true")
	for _, port := range c.metadata().Ports[1:] {
		if set := port.QPSet; set.Command != "ib_write_bw" || set.QPType != "RC" || !strings.HasSuffix(port.Device, fmt.Sprint("-pid", set.PID)) {
			t.Errorf("%s has the facts %+v", port.Device, set)
		}
	}
}
