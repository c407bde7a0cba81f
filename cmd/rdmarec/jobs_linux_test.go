package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/schema"
)

// recordRing adds a ring of four hosts, with a second of silence on either side. late counts from the first host.
func recordRing(t *testing.T, dir, start string, first, late int, length time.Duration) {
	began, err := time.Parse(time.DateTime, start)
	if err != nil {
		t.Fatal(err)
	}
	ring := ringjob.New(ringjob.Job{Hosts: 4, Late: late, Slow: ringjob.None, Stall: ringjob.None})
	for rank := range 4 {
		r := capturetest.Recording{
			Recording: schema.Recording{Host: fmt.Sprint("node", first+rank), ID: fmt.Sprintf("%x", began.Unix()), Labels: map[string]string{"site": "a", "rack": fmt.Sprint(rank)}},
			Streams:   []schema.Stream{{Device: "nic/1", IntervalNs: 1e6}},
		}
		for i, bytes := range []func(int, int64) uint64{ring.Sent, ring.Received} {
			s := capturetest.Series{Series: schema.Series{Device: "nic/1", Counter: []string{"tx_bytes", "rx_bytes"}[i], Kind: schema.Counter, Group: schema.Traffic, Unit: schema.Bytes}}
			// The job starts and ends while all its hosts compute.
			from, to := int64(time.Second), int64(time.Second+length)
			for ring.Sent(0, to) != ring.Sent(0, to-40e6) {
				to += 1e6
			}
			for ns := int64(0); ns < to+1e9; ns += 1e6 {
				s.Samples = append(s.Samples, capturetest.Sample{TimeNs: began.UnixNano() + ns, Value: bytes(rank, min(max(ns, from), to))})
			}
			r.Series = append(r.Series, s)
		}
		capturetest.Write(t, dir, r)
	}
}

func shellIn(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := commandIn(t, dir, testenv.Program(t, "bash"), "-ec", script)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &complaints)
	}
	return string(out)
}

// threeDays has node1 late in two jobs, of which one runs over midnight, and node6 in one.
func threeDays(t *testing.T) (dir string) {
	dir = t.TempDir()
	capture := filepath.Join(dir, "it's on")
	if err := os.Mkdir(capture, 0o777); err != nil {
		t.Fatal(err)
	}
	recordRing(t, capture, "2026-03-01 12:00:00", 0, ringjob.None, 2*time.Second)
	recordRing(t, capture, "2026-03-01 12:00:01", 4, 2, 4*time.Second)
	recordRing(t, capture, "2026-03-01 23:59:57", 0, 1, 3*time.Second)
	recordRing(t, capture, "2026-03-03 08:00:00", 1, 0, 5*time.Second)
	return dir
}

func TestJobsAndTheirRepeatOffenders(t *testing.T) {
	dir := threeDays(t)
	var jobs []struct {
		Hosts, Culprits []string
		Kind            string
		Labels          map[string]string
	}
	if err := json.Unmarshal([]byte(shellIn(t, dir, `rdmarec jobs it* --format json`)), &jobs); err != nil {
		t.Fatal(err)
	}
	const want = "[{[node0 node1 node2 node3] []  map[site:a]} {[node4 node5 node6 node7] [node6] late-host map[site:a]} " +
		"{[node0 node1 node2 node3] [node1] late-host map[site:a]} {[node1 node2 node3 node4] [node1] late-host map[site:a]}]"
	if got := fmt.Sprint(jobs); got != want {
		t.Errorf("got %s", got)
	}
	// The 64 steps of node1, and the 32 of node6, each lose 25 ms, give or take the hosts' jitter.
	byHost := shellIn(t, dir, `rdmarec jobs it* --by host --format csv`)
	if !regexp.MustCompile(`^host,jobs,blamed,lost_seconds,.*\nnode1,3,2,1\.[3-6].*\nnode6,1,1,0\.[678].*\nnode0,2,0,0,`).MatchString(byHost) {
		t.Errorf("by host:\n%s", byHost)
	}

	// The first leaves out the job that ran beside it.
	for selection, culprit := range map[string]string{"--to 1h": "node6", "--from 1h --to 1d": "node1"} {
		table := shellIn(t, dir, "rdmarec jobs it* "+selection)
		command := table[strings.LastIndex(table, "  rdmarec diagnose"):]
		if got := shellIn(t, dir, strings.TrimSpace(command)+" --format csv | cut -d, -f1,2"); got != "kind,hosts\nlate-host,"+culprit+"\n" {
			t.Errorf("%s gives\n%s", command, got)
		}
		shellIn(t, dir, strings.Replace(strings.TrimSpace(command), "diagnose", "report -o job.html", 1))
	}
}

func TestTheNightlyHistoryHasEachJobOnce(t *testing.T) {
	dir := threeDays(t)
	testenv.Program(t, "flock")
	script, err := filepath.Abs("../../docs/examples/history.sh")
	if err != nil {
		t.Fatal(err)
	}
	for _, night := range []struct {
		day  string
		jobs int
	}{{"01", 0}, {"02", 2}, {"02", 2}, {"03", 3}, {"09", 4}, {"10", 4}} {
		if night.day == "09" {
			shellIn(t, dir, "rm it*/*20260301T12*") // as --keep does
		}
		history := shellIn(t, dir, fmt.Sprintf("bash %q it* jobs.csv 2026-03-%s; cat jobs.csv", script, night.day))
		if strings.Count(history, "\n") != 1+night.jobs || strings.Count(history, "job,start") != 1 {
			t.Fatalf("on the %s, want %d jobs:\n%s", night.day, night.jobs, history)
		}
	}
	query := regexp.MustCompile("(?s)```sql\n(.*?)```").FindStringSubmatch(pages(t)["../../docs/history.md"])[1]
	query = strings.ReplaceAll(query, "current_date", "DATE '2026-03-31'")
	out, err := commandIn(t, dir, testenv.Program(t, "duckdb"), "-csv", "-c", query).CombinedOutput()
	if err != nil || !strings.HasPrefix(string(out), "host,jobs,blamed,lost_hours\nnode1,3,2,") || !strings.Contains(string(out), "\nnode6,1,1,") {
		t.Errorf("%v\n%s", err, out)
	}
}
