//go:build kernel && linux

package kerneltest

import (
	"regexp"
	"testing"
)

func TestListNeedsNoPrivilege(t *testing.T) {
	rows := []string{`rxe0/1 +rxe +ACTIVE +\S+ Gb/s +veth0 +uverbs +- +\w`, `netlink +\d+ .*Hz`, `sysfs +17 .*Hz`, `ethtool +0 `}
	if patched() {
		shell(t, "rdma statistic set link rxe0/1 optional-counters cc_tx_cnp_pkts")
		defer shell(t, "rdma statistic unset link rxe0/1 optional-counters")
		rows = append(rows, "cc_rx_ce_pkts: optional, off", "cc_tx_cnp_pkts: optional, on")
	}
	listing := shell(t, "setpriv --reuid=65534 --regid=65534 --clear-groups "+binary+" list --device rxe0")
	for _, row := range rows {
		if !regexp.MustCompile(row).MatchString(listing) {
			t.Errorf("no row like %q in\n%s", row, listing)
		}
	}
	if regexp.MustCompile(`Config\.`).MatchString(listing) {
		t.Errorf("a note names a field of the library, and not its flag:\n%s", listing)
	}
}

// As on mlx5, netlink answers, but only counters/ has bytes.
func TestNetlinkAndFilesServeOnePort(t *testing.T) {
	tree := t.TempDir()
	shell(t, "cd "+tree+"; mkdir -p class/infiniband/rxe0/ports/1/counters; echo 1000 >$_/port_xmit_data")
	c := record(t, root, "--source auto,netlink --sysfs "+tree+" --device rxe0 --rate 100Hz --duration 100ms")
	c.expect("SELECT DISTINCT value FROM s WHERE counter = 'tx_bytes'", "4000")
	c.expect("SELECT count(*) > 0 FROM s WHERE counter = 'sent_pkts'", "true")
}
