package live_test

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const ms = int64(time.Millisecond)

// A counter gives its value at a time.
type counter struct {
	schema.Series
	at func(ns int64) uint64
}

func bytesOf(device, name string, at func(ns int64) uint64) counter {
	return counter{schema.Series{Device: device, Counter: name, Kind: schema.Counter, Group: schema.Traffic, Unit: schema.Bytes}, at}
}

// bursty is 2 bytes a nanosecond, and 23 for 8 ms in every 100. Its mean is 3.68, and the link has 25.
func bursty(ns int64) uint64 {
	return uint64(2*ns) + 21*uint64(ns/(100*ms)*8*ms+min(ns%(100*ms), 8*ms))
}

func steady(perNs uint64) func(int64) uint64 {
	return func(ns int64) uint64 { return perNs * uint64(ns) }
}

// A cluster is some recorders and a follower, on a clock that the test moves.
type cluster struct {
	*testing.T
	dir       string
	now       time.Time
	recorders []*recorder
	follower  *live.Follower
}

// newCluster starts on the first whole second after the follower.
func newCluster(t *testing.T, selection query.Selection, options live.Options) *cluster {
	t.Parallel()
	c := &cluster{T: t, dir: t.TempDir()}
	var err error
	c.follower, err = live.Follow(t.Context(), []string{c.dir}, selection, options)
	c.check(err)
	c.now = time.Now().Truncate(time.Second).Add(time.Second)
	return c
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

type recorder struct {
	files    *sink.Sink
	progress schema.Progress
	counters []counter
	// nextNs is the time of its next sample. Its clock is aheadNs ahead, and it hands over samples that are lagNs old.
	nextNs, aheadNs, lagNs, intervalNs int64
	silent                             bool
}

func (c *cluster) record(host string, options sink.Options, counters ...counter) *recorder {
	files, err := sink.New(c.dir, options)
	c.check(err)
	c.Cleanup(func() { _ = files.Close() })
	r := &recorder{files: files, counters: counters, intervalNs: ms}
	r.progress.Recording = schema.Recording{Host: host, ID: fmt.Sprint("id", len(c.recorders)), StartNs: c.now.UnixNano()}
	for _, counter := range counters {
		if n := len(r.progress.Ports); n == 0 || r.progress.Ports[n-1].Device != counter.Device {
			r.progress.Ports = append(r.progress.Ports, schema.Port{Device: counter.Device, BitsPerSecond: 200e9, State: "ACTIVE"})
		}
	}
	c.recorders = append(c.recorders, r)
	return r
}

// commit hands w the samples before a time.
func (r *recorder) commit(w schema.Writer, endNs int64) error {
	var runs []schema.Run
	var c schema.Columns
	rows := int((endNs - r.nextNs + r.intervalNs - 1) / r.intervalNs)
	if rows <= 0 {
		return nil
	}
	for i := range r.counters {
		runs = append(runs, schema.Run{Series: &r.counters[i].Series, Rows: rows})
		for ns := r.nextNs; ns < endNs; ns += r.intervalNs {
			c.TimeNs, c.Value = append(c.TimeNs, ns), append(c.Value, int64(r.counters[i].at(ns-r.aheadNs)))
		}
	}
	c.TickNs, c.ReadNs, c.Delta = c.TimeNs, make([]int64, len(c.Value)), make([]int64, len(c.Value))
	r.nextNs += int64(rows) * r.intervalNs
	r.progress.Streams = []schema.Stream{{Device: r.counters[0].Device, IntervalNs: r.intervalNs}}
	batch, err := schema.NewBatch(&r.progress.Recording, runs, c)
	if err == nil {
		err = w.Write(batch)
	}
	if err == nil {
		err = w.Commit(context.Background(), r.progress)
	}
	return err
}

// write lets a second pass, and waits until its commits are in the files.
func (c *cluster) write() {
	c.Helper()
	c.now = c.now.Add(time.Second)
	for _, r := range c.recorders {
		if r.nextNs == 0 {
			r.nextNs = r.progress.Recording.StartNs + r.aheadNs
		}
		if !r.silent {
			c.check(r.commit(r.files, c.now.UnixNano()+r.aheadNs-r.lagNs))
		}
	}
	for _, r := range c.recorders {
		for r.files.Backlog() > 0 {
			time.Sleep(time.Millisecond)
		}
	}
}

// run lets some seconds pass, polls after each, and returns the last view.
func (c *cluster) run(seconds int) (v *live.View) {
	c.Helper()
	for range seconds {
		c.write()
		v = c.poll()
	}
	return v
}

func (c *cluster) poll() *live.View {
	return c.follower.Poll(c.Context(), func() time.Time { return c.now })
}

func near(t testing.TB, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 0.005*math.Abs(want)) {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}
