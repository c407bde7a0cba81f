package main

import (
	"fmt"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// sql gives DuckDB's answer to a SELECT over the capture's rows.
func (tree *sysfsTree) sql(columns, where string) string {
	tree.Helper()
	query := fmt.Sprintf("SELECT %s FROM '%s/*.parquet' WHERE %s", columns, tree.capture, where)
	return outputOf(tree.T, tree.root, "duckdb", "-csv", "-noheader", "-c", query)
}

func TestOtherEnginesAddUpTheRightBytesAfterAFalseReading(t *testing.T) {
	testenv.Program(t, "duckdb")
	t.Parallel()
	tree := newSysfsTree(t, `
		P/counters/port_xmit_data 1000000000000 → 0
		P/counters/port_rcv_data 1000000000000 → 9000000000000000`)
	// The false readings last from one file into the next.
	tree.changes += "; sleep 2"
	for _, name := range []string{"port_xmit_data", "port_rcv_data"} {
		tree.changes += fmt.Sprintf("; printf %%-40s 1000000000250 1<>'%s'", tree.path("P/counters/"+name))
	}
	tree.record("--rotate", "1s")
	for counter, want := range map[string]string{"port_xmit_data": "250,250", "port_rcv_data": "250,250", "tx_bytes": "1000,1000", "rx_bytes": "1000,1000"} {
		if got := tree.sql("sum(delta), max(delta)", "counter = '"+counter+"'"); got != want {
			t.Errorf("%s: the sum and the largest delta are %s, want %s", counter, got, want)
		}
	}
}

func TestAFileThatIsStampedAheadGivesAnEventAndWholeBytes(t *testing.T) {
	testenv.Program(t, "duckdb")
	t.Parallel()
	const file = "/class/cxi/cxi0/device/telemetry/hni_sts_tx_ok_octets"
	tree := newSysfsTree(t, file+" 0@1700000000.000000000")
	for i, ahead := range []int{0, 3600, 3600, 0, 0} {
		tree.changes += fmt.Sprintf(`; printf %%-40s "%d@$(($(date +%%s) + %d)).000000000" 1<>'%s'; sleep 0.1`, 1000*(i+1), ahead, tree.path(file))
	}
	tree.record()
	if got := tree.sql("sum(delta), max(time_ns) < max(tick_ns) + 60e9", "counter = 'tx_bytes'"); got != "5000,true" {
		t.Errorf("the bytes, and whether no time is ahead: %s", got)
	}
	events := fmt.Sprintf(`SELECT count(*) FROM parquet_kv_metadata('%s/*.parquet') WHERE decode(value) LIKE '%%"driver-time-wrong"%%'`, tree.capture)
	if got := outputOf(t, tree.root, "duckdb", "-csv", "-noheader", "-c", events); got != "1" {
		t.Errorf("%s files have the event", got)
	}
}
