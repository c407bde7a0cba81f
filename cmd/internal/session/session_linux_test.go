package session

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

func stream(device string, interval time.Duration, reads, missed, dropped, failed int64) recorder.StreamStatus {
	return recorder.StreamStatus{Series: 10, Stream: schema.Stream{
		Device: device, Source: "netlink", IntervalNs: int64(interval),
		Counts: schema.Counts{Deadlines: reads + missed + dropped + failed, Reads: reads, Missed: missed, Dropped: dropped, Failed: failed},
	}}
}

func TestSummaryAccountsForEveryDeadline(t *testing.T) {
	status := recorder.Status{Elapsed: time.Second, Streams: []recorder.StreamStatus{
		stream("a/1", time.Millisecond, 1000, 0, 0, 0), stream("b/1", time.Millisecond, 990, 10, 0, 0), stream("c/1", time.Millisecond, 410, 0, 90, 500),
	}}
	want := []string{
		"h: recorded 1.00 s into cap, 2.00 KiB",
		"h: 2,400 of 3,000 reads stored (80.0%): 10 missed, 90 dropped, 500 failed",
		"h:   c/1 netlink at 1.00 kHz: 410 of 1,000 reads stored (41.0%): 0 missed, 90 dropped, 500 failed",
		"h:   b/1 netlink at 1.00 kHz: 990 of 1,000 reads stored (99.0%): 10 missed, 0 dropped, 0 failed",
	}
	if diff := cmp.Diff(want, summary("h", "cap", status, 2048, true)); diff != "" {
		t.Error(diff)
	}
	if got := strings.Join(summary("h", "cap", status, 0, false), "\n"); strings.Contains(got, "stored") || !strings.Contains(got, "part of") {
		t.Errorf("after the disk failed:\n%s", got)
	}
}

func TestTheSummarysLinesDiffer(t *testing.T) {
	status := recorder.Status{Streams: []recorder.StreamStatus{
		stream("a/1", time.Millisecond, 90, 10, 0, 0), stream("a/1", time.Millisecond, 90, 10, 0, 0), stream("a/1", 10*time.Millisecond, 9, 1, 0, 0),
	}}
	want := []string{
		"h:   a/1 netlink at 1.00 kHz: 180 of 200 reads stored (90.0%): 20 missed, 0 dropped, 0 failed",
		"h:   a/1 netlink at 100 Hz: 9 of 10 reads stored (90.0%): 1 missed, 0 dropped, 0 failed",
	}
	if diff := cmp.Diff(want, summary("h", "cap", status, 0, true)[2:]); diff != "" {
		t.Error(diff)
	}
}

func TestLiveLineShowsTheLatestRateOfTheFastestStreams(t *testing.T) {
	before := recorder.Status{Streams: []recorder.StreamStatus{stream("a/1", time.Millisecond, 1000, 0, 0, 0)}}
	now := recorder.Status{
		Elapsed: 61500 * time.Millisecond, Simulated: true, HasRates: true, TxBytesPerSecond: 6.5e9,
		Streams: []recorder.StreamStatus{stream("a/1", time.Second, 2, 0, 0, 0), stream("a/1", time.Millisecond, 1400, 100, 0, 0)},
	}
	if got, want := liveLine(before, now, 1<<20), "1m1s (simulated)  800 Hz  tx 52.0 Gb/s  rx 0 b/s  1.00 MiB written"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSpaceWarning(t *testing.T) {
	const perSecond, free = 1000, 3600 * 1000
	for _, c := range []struct {
		duration time.Duration
		keep     sink.Options
		warns    bool
	}{
		{0, sink.Options{}, true},
		{59 * time.Minute, sink.Options{}, false},
		{61 * time.Minute, sink.Options{}, true},
		{0, sink.Options{KeepAge: 59 * time.Minute}, false},
		{time.Minute, sink.Options{KeepAge: 2 * time.Hour}, false},
		{0, sink.Options{KeepSize: free - 1}, false},
		{0, sink.Options{KeepSize: free + 1}, true},
	} {
		plan := Plan{Recorder: recorder.Config{Duration: c.duration}, Sink: c.keep}
		if got := plan.spaceWarning(perSecond, free, 0); strings.Contains(got, "will last about 1h0m0s") != c.warns {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestARestartedFlightRecorderHasTheRoomOfItsEarlierFiles(t *testing.T) {
	dir := t.TempDir()
	for name, size := range map[string]int{"h-1.parquet": 700, ".h-2.inprogress": 200, "other-1.parquet": 5000} {
		if err := os.WriteFile(filepath.Join(dir, name), make([]byte, size), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, keep := range []sink.Options{{KeepSize: 1000}, {KeepAge: 100 * time.Second}} {
		plan := Plan{Dir: "cap", Sink: keep}
		for free, want := range map[float64]string{
			100: "",
			90:  "the 90 B that it may take in cap will last about 9.00 s: lower --rate, select fewer counters, or --keep less",
			0:   "the disk of cap has no room to spare: make room, or choose another folder",
		} {
			if got := plan.spaceWarning(10, free, heldBy("h", dir)); got != want {
				t.Errorf("%+v, %v bytes free: got %q, want %q", keep, free, got, want)
			}
		}
	}
}

func TestGrowthIsToldOnceKnownAndWhenItHasDoubled(t *testing.T) {
	plan := Plan{Dir: t.TempDir(), Recorder: recorder.Config{Duration: time.Minute}}
	var got []string
	told := 0.0
	for _, perSecond := range []float64{0, 256, 500, 0, 100, 2048, 4000} {
		told = plan.tellGrowth("h", trial, told, perSecond, func(line string) { got = append(got, line) })
	}
	want := []string{"h: so far the files grow by about 900 KiB an hour", "h: so far the files grow by about 7.03 MiB an hour"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheRestOfARecordingNeedsRoom(t *testing.T) {
	const moreThanAnyDisk = 1e15
	plan := Plan{Dir: t.TempDir(), Recorder: recorder.Config{Duration: time.Hour}}
	for elapsed, want := range map[time.Duration]int{trial: 2, time.Hour: 1} {
		var got []string
		plan.tellGrowth("h", elapsed, 0, moreThanAnyDisk, func(line string) { got = append(got, line) })
		if len(got) != want {
			t.Errorf("after %v: got %q, want %d lines", elapsed, got, want)
		}
	}
}

func TestGrowthIsUnknownUnlessTheRecordingRunsWell(t *testing.T) {
	for name, c := range map[string]struct {
		backlog         time.Duration
		dropped, failed int64
		want            float64
	}{
		"all is well":              {backlog: time.Millisecond, failed: 3, want: 100},
		"the disk is full or hung": {backlog: 25 * time.Second},
		"the disk was full":        {dropped: 1},
		"the device does not read": {failed: 5000},
	} {
		status := recorder.Status{Elapsed: trial, Streams: []recorder.StreamStatus{stream("a/1", time.Millisecond, 1000, 0, c.dropped, c.failed)}}
		if got := growth(3000, c.backlog, status); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
