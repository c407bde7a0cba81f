package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// The pair has no other traffic: no IPv6, no ARP, and nobody at the far end.
const vethScript = `
[ ! -d /proc/sys/net/ipv6 ] || echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
ip link add near type veth peer name far
ip address add 192.0.2.1/24 dev near
ip link set far up
ip link set near arp off up
rdmarec record --source netdev --device near --rate 10kHz -o cap -- \
	bash -c 'exec 3>/dev/udp/192.0.2.2/9; for _ in {1..2000}; do printf %1000s >&3; done' 2>log
duckdb -csv -noheader -c "SELECT sum(delta) FROM 'cap/*.parquet' WHERE counter = 'net.tx_bytes'"
rdmarec query cap --counter net.tx_bytes --format csv >answer.csv
duckdb -csv -noheader -c "SELECT delta FROM 'answer.csv'"
`

func TestNetdevCountsTheBytesSent(t *testing.T) {
	testenv.Root(t, "make a network namespace")
	testenv.Program(t, "ip")
	testenv.Program(t, "duckdb")
	cmd := commandIn(t, t.TempDir(), "bash", "-ec", vethScript)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		testenv.Lacks(t, "needs a network namespace of its own: %v", err)
	}
	const ethernetIPAndUDP = 14 + 20 + 8
	if want := strings.Repeat(fmt.Sprintln(2000*(1000+ethernetIPAndUDP)), 2); err != nil || string(out) != want {
		t.Errorf("DuckDB and query give\n%swant\n%s%v", out, want, err)
	}
}
