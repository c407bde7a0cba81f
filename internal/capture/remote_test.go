package capture_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/testkit/buckettest"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/schema"
)

const bucketStartNs, bucketSeconds = int64(1_800_000_000e9), 600

// fillBucket writes noise at 400 Hz, in files of a minute, and a mark. The last file is unfinished.
func fillBucket(t *testing.T, server *buckettest.Server) (paths []string) {
	random := rand.New(rand.NewPCG(1, 2))
	series := capturetest.Series{Series: schema.Series{Device: "eth0", Counter: "tx_bytes", Kind: schema.Counter}}
	r := capturetest.Recording{Unfinished: true}
	var value uint64
	for i := range int64(bucketSeconds * 400) {
		ns := bucketStartNs + i*2_500_000
		value += random.Uint64N(1 << 24)
		series.Samples = append(series.Samples, capturetest.Sample{TimeNs: ns + random.Int64N(1e6), ReadNs: random.Int64N(1e5), Value: value})
		if i > 0 && i%(60*400) == 0 {
			r.FileCuts = append(r.FileCuts, ns)
		} else if i > 0 && i%400 == 0 {
			r.GroupCuts = append(r.GroupCuts, ns)
		}
	}
	r.Series, server.Dir = []capturetest.Series{series}, t.TempDir()
	paths = capturetest.Write(t, filepath.Join(server.Dir, "run"), r)
	if err := os.WriteFile(filepath.Join(server.Dir, "run/_marks-node1.jsonl"), fmt.Appendf(nil, `{"time_ns":%d,"name":"one"}`+"\n", bucketStartNs), 0o666); err != nil {
		t.Fatal(err)
	}
	server.Start(t)
	return paths
}

func TestBucketHoldsWhatItsFolderDoes(t *testing.T) {
	server := new(buckettest.Server)
	paths := fillBucket(t, server)
	for _, key := range []string{"/run", "/run/" + filepath.Base(paths[3])} {
		got, want := capturetest.Load(t, buckettest.URL+key, buckettest.URL+key), capturetest.Load(t, server.Dir+key)
		all := func(set *samples.Set) any {
			return capturetest.Read(t, set.Recordings[0], samples.All(set.Recordings[0]))
		}
		if len(got.Recordings) != 1 || !reflect.DeepEqual(all(got), all(want)) || len(got.Marks) != 1 || len(got.Problems) > 0 {
			t.Errorf("%s differs from the folder, with the marks %v and the problems %v", key, got.Marks, got.Problems)
		}
	}
}

func TestBucketSendsOnlyARange(t *testing.T) {
	var files atomic.Int64
	server := &buckettest.Server{Intercept: func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "000003.parquet") {
			files.Add(1)
		}
		return false
	}}
	paths := fillBucket(t, server)
	if err := os.Remove(paths[9]); err != nil {
		t.Fatal(err)
	}
	const fromNs, toNs = bucketStartNs + 280e9, bucketStartNs + 440e9
	selection := func(*samples.Recording) samples.Selection {
		return samples.Selection{Series: []int{0}, FromNs: fromNs, ToNs: toNs}
	}
	set, err := capture.LoadScope(t.Context(), []string{buckettest.URL + "/run"}, capture.Scope{
		Hosts: func(string) bool { return true }, Range: func(samples.Span) (int64, int64) { return fromNs, toNs },
	})
	if err == nil {
		set, err = set.Verify(t.Context(), selection)
	}
	if err != nil {
		t.Fatal(err)
	}
	rows := capturetest.Read(t, set.Recordings[0], selection(nil))["eth0 tx_bytes"]
	minute, _ := os.Stat(paths[5])
	if held := minute.Size() * 160 / 60; len(rows) < 160*400 || server.ObjectBytes.Load() > 2*held || files.Load() > 0 {
		t.Errorf("fetched %d bytes for %d rows of %d bytes, and asked %d times for a file far outside", server.ObjectBytes.Load(), len(rows), held, files.Load())
	}
}

func TestBucketThatFailsGivesNoAnswer(t *testing.T) {
	filled := new(buckettest.Server)
	fillBucket(t, filled)
	// Each request in turn finds its object gone. Each round has a server of its own, as the last one's requests may still arrive.
	refused := 0
	for failing := range int64(40) {
		var requests atomic.Int64
		(&buckettest.Server{Dir: filled.Dir, Intercept: func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Range") == "" || requests.Add(1) != failing+1 {
				return false
			}
			buckettest.Refuse(w, r, http.StatusNotFound, "NoSuchKey")
			return true
		}}).Start(t)
		set, err := capture.Load(t.Context(), []string{buckettest.URL + "/run"})
		if err == nil {
			set, err = set.Verify(t.Context(), samples.All)
		}
		switch {
		case err != nil && strings.Contains(err.Error(), "vanished"):
			refused++
		case err != nil || len(set.Problems)+len(set.BadMarks) > 0 || len(set.Marks) != 1 || set.Recordings[0].Rows != bucketSeconds*400:
			t.Fatalf("when request %d fails: %v, %+v", failing, err, set)
		}
	}
	// Each of the ten files needs both its ends.
	if refused < 20 {
		t.Errorf("only %d failures were noticed", refused)
	}
}

func TestBucketIsNotListedAtEveryPoll(t *testing.T) {
	server := new(buckettest.Server)
	fillBucket(t, server)
	set, listed := capturetest.Load(t, buckettest.URL+"/run"), server.ListBytes.Load()
	for range 10 {
		if _, err := set.Refresh(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if lists := server.ListBytes.Load() / listed; lists > 10 {
		t.Errorf("it was listed %d times", lists)
	}
}
