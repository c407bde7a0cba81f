package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// checkSimSQL counts the rows of sim0's tx_bytes, those that break its formula,
// and those whose delta is not the step from the row before.
const checkSimSQL = `
SELECT count(*), count(*) FILTER ((want - value) % (1::HUGEINT << 64) != 0), count(*) FILTER (delta != step)
FROM (SELECT *, coalesce(value::HUGEINT - lag(value) OVER (ORDER BY time_ns), 0) AS step,
	2 * time_ns::HUGEINT + 21 * (time_ns // 100000000 * 8000000 + least(time_ns % 100000000, 8000000))::HUGEINT AS want
	FROM 'cap/*.parquet' WHERE counter = 'tx_bytes')`

// TestKill9 kills a few recorders. RDMAREC_KILLS=200 kills that many.
func TestKill9(t *testing.T) {
	testenv.Program(t, "duckdb")
	asked, _ := strconv.Atoi(os.Getenv("RDMAREC_KILLS"))
	for seed := range uint64(cmp.Or(asked, 4)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			seen := killRecorder(t, dir, rand.New(rand.NewPCG(seed, 9)))
			if finished, _ := filepath.Glob(filepath.Join(dir, "cap/*.parquet")); len(finished) > 0 {
				outputOf(t, dir, "duckdb", "-c", "SELECT sum(delta), max(host) FROM 'cap/*.parquet'")
			}
			checkRecovered(t, dir, seen)
		})
	}
}

// A stall of the machine can only add to the loss, so one try within the bound
// shows it, and a recorder that commits too seldom fails them all.
func TestAKillAtTheWorstMomentLosesUnderTwoSeconds(t *testing.T) {
	for _, interval := range []string{"1ms", "1s"} {
		t.Run(interval, func(t *testing.T) {
			t.Parallel()
			var losses []time.Duration
			for range 5 {
				if losses = append(losses, worstLoss(t, interval)); slices.Min(losses) <= 2*time.Second {
					t.Log("lost", losses)
					return
				}
			}
			t.Errorf("lost %v", losses)
		})
	}
}

// worstLoss follows what a kill would leave over several commits, and then kills.
func worstLoss(t *testing.T, interval string) (worst time.Duration) {
	dir := t.TempDir()
	cmd := recordSim(t, dir, "--interval", interval)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	look := func(at time.Time) (found bool) {
		set, err := capture.Load(t.Context(), []string{filepath.Join(dir, "cap")})
		if found = err == nil && set.Recordings[0].Rows > 0; found {
			worst = max(worst, at.Sub(time.Unix(0, set.Recordings[0].LastNs)))
		}
		return found
	}
	for giveUp := time.Now().Add(time.Minute); !look(time.Now()); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("nothing was stored in a minute")
		}
	}
	for end := time.Now().Add(3 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		look(time.Now())
	}
	killedAt := time.Now()
	if err := cmd.Process.Kill(); err != nil || cmd.Wait() == nil || !look(killedAt) {
		t.Fatalf("the recorder had ended, or left nothing: %v", err)
	}
	return worst
}

// killRecorder returns how many rows could be read before it killed.
func killRecorder(t *testing.T, dir string, rng *rand.Rand) (seen int64) {
	cmd := recordSim(t, dir, "--rotate", []string{"1s", "3s"}[rng.IntN(2)])
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	giveUp := time.Now().Add(time.Minute)
	for ; seen == 0 && time.Now().Before(giveUp); time.Sleep(20 * time.Millisecond) {
		if set, err := capture.Load(t.Context(), []string{filepath.Join(dir, "cap")}); err == nil {
			seen = set.Recordings[0].Rows
		}
	}
	time.Sleep(time.Duration(rng.Int64N(int64(3 * time.Second))))
	if rng.IntN(2) == 0 { // aim at a commit or a rotation
		for before := folderState(dir); folderState(dir) == before && time.Now().Before(giveUp); {
			time.Sleep(50 * time.Microsecond)
		}
		time.Sleep(time.Duration(rng.Int64N(int64(time.Millisecond))) * time.Duration(rng.IntN(4)))
	}
	if err := cmd.Process.Kill(); err != nil || cmd.Wait() == nil {
		t.Fatalf("the recorder had ended: %v", err)
	}
	return seen
}

func folderState(dir string) (state string) {
	entries, _ := os.ReadDir(filepath.Join(dir, "cap"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			state += fmt.Sprint(entry.Name(), info.Size())
		}
	}
	return state
}

func checkRecovered(t *testing.T, dir string, seen int64) {
	if out := outputOf(t, dir, "rdmarec", "recover", "cap", "--format", "json"); strings.Contains(out, `""`) {
		t.Errorf("what does not apply should be null: %s", out)
	}
	set, err := capture.Load(t.Context(), []string{filepath.Join(dir, "cap")})
	if err != nil || len(set.Problems) > 0 {
		t.Fatalf("got %+v, %v", set, err)
	}
	r := set.Recordings[0]
	c := r.Streams[0].Counts
	if r.Rows < seen || c.Reads+c.Missed != c.Deadlines {
		t.Errorf("%d rows after %d, with the counts %+v", r.Rows, seen, c)
	}
	if got, want := outputOf(t, dir, "duckdb", "-csv", "-noheader", "-c", checkSimSQL), fmt.Sprint(c.Reads, ",0,0"); got != want {
		t.Errorf("rows, wrong values, wrong deltas: got %s, want %s", got, want)
	}
}

func outputOf(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	out, err := commandIn(t, dir, name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return strings.TrimSpace(string(out))
}
