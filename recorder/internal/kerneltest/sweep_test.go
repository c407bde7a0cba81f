//go:build kernel && linux

package kerneltest

import (
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"testing"
)

func TestPerftestGivesAPhaseAndARowForEachSize(t *testing.T) {
	needsPatch(t) // only so that it runs once
	const (
		sizes, iterations, mtu = 23, 5, 4096
		// The long time-out keeps a crowded host from causing retransmissions.
		perftest = "ib_write_bw -a -n 5 -F -x 1 -u 22 -p 18515"
	)
	server := exec.Command("sh", "-c", "exec "+perftest+" -d rxe1")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	listening := regexp.MustCompile(fmt.Sprintf(":%04X 0+:0000 0A", 18515))
	eventually(t, "the server listened", func() bool { return listening.MatchString(readFile(t, "/proc/net/tcp")) })
	// rxe counts no bytes, so sweep goes by its interface.
	c := record(t, root, "--source netlink,netdev --device rxe0 --device veth0 --rate netlink=100Hz --rate netdev=100Hz --mark-results -- "+perftest+" -d rxe0 192.0.2.2")

	phases := map[string]bool{}
	for _, row := range c.ask("query", "--counter sent_pkts --by phase --all") {
		phases[row.Phase] = true
	}
	rows := c.ask("sweep", "")
	if len(rows) != sizes {
		t.Fatalf("sweep gives %d rows, want %d", len(rows), sizes)
	}
	var all uint64
	var wrong []string
	for i, row := range rows {
		size := uint64(2) << i
		if row.Size != size || row.Benchmark != "perftest" || !phases[fmt.Sprint(size)] {
			t.Errorf("row %d is of %s and the size %d, want %d and a phase of that name", i, row.Benchmark, row.Size, size)
		}
		want := iterations * ((size + mtu - 1) / mtu)
		if all += want; !(math.Abs(row.Packets/float64(want)-1) <= 0.05) {
			wrong = append(wrong, fmt.Sprintf("size %d has %v packets, not %d", size, row.Packets, want))
		}
	}
	// Most rows are exact. A read that stalls in the busy guest spreads packets over two rows, which may happen twice.
	if t.Log(wrong); len(wrong) > 4 {
		t.Errorf("%d rows are wrong", len(wrong))
	}
	c.expect("SELECT sum(delta) FROM s WHERE counter = 'sent_pkts'", fmt.Sprint(all))
}
