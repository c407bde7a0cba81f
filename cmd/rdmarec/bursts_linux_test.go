package main

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
)

// The simulated NIC sends a burst, with pauses, for the first 8 ms of every 100 ms.
func TestBurstsOfTheSimulatedNIC(t *testing.T) {
	const period, length = 100 * time.Millisecond, 8 * time.Millisecond
	dir := t.TempDir()
	if out, err := recordSim(t, dir, "--duration", "2s").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	out, err := commandIn(t, dir, "rdmarec", "bursts", "cap", "--counter", "tx_bytes", "--format", "json").Output()
	if err != nil {
		t.Fatal(err)
	}
	var bursts []struct {
		Start, End  time.Time
		Moved, Near []string
	}
	if err := json.Unmarshal(out, &bursts); err != nil || len(bursts) == 0 {
		t.Fatalf("%v in %s", err, out)
	}
	for _, b := range bursts {
		// However many reads were missed, each interval of a burst is at least half in a true one.
		trueStart := b.End.Add(-1).Truncate(period)
		inside := min(b.End.Sub(trueStart), length) - max(b.Start.Sub(trueStart), 0)
		if 2*inside < b.End.Sub(b.Start) || !slices.Contains(append(b.Moved, b.Near...), "tx_paused_ns") {
			t.Errorf("%+v has %v in a true burst", b, inside)
		}
	}
}
