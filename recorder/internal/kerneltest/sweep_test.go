//go:build kernel && linux

package kerneltest

import (
	"fmt"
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

	recorded := map[string]uint64{}
	for _, row := range c.ask("query", "--counter sent_pkts --by phase --all") {
		recorded[row.Phase] = row.Delta
	}
	rows := c.ask("sweep", "")
	if t.Log(recorded); len(rows) != sizes {
		t.Fatalf("sweep gives %d rows, want %d", len(rows), sizes)
	}
	// perftest starts a size as soon as it has printed the row before, and the row
	// takes a moment to arrive. So some packets fall into a neighbouring phase.
	packets := func(size uint64) uint64 { return iterations * ((size + mtu - 1) / mtu) }
	got, want := recorded[""], uint64(0)
	for i, row := range rows {
		size := uint64(2) << i
		if row.Size != size || row.Benchmark != "perftest" {
			t.Errorf("row %d is of %s and the size %d, want %d", i, row.Benchmark, row.Size, size)
		}
		inPhase, found := recorded[fmt.Sprint(size)]
		got, want = got+inPhase, want+packets(size)
		if !found || got < want-packets(size) || got > want+packets(2*size) {
			t.Errorf("up to the phase %d (found: %v), %d packets were recorded, want about %d", size, found, got, want)
		}
		if size >= 2<<20 {
			expectNear(t, fmt.Sprint("the count of the row ", size), row.Packets, float64(inPhase), 0.1)
		}
	}
	expectNear(t, "the count of the last row", rows[sizes-1].Packets, float64(packets(1<<sizes)), 0.25)
	c.expect("SELECT sum(delta) FROM s WHERE counter = 'sent_pkts'", fmt.Sprint(want))
}
