package recorder

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// A fake is a source and finder that a test controls.
type fake struct {
	driver    string
	counters  []source.Counter
	timing    source.Timing
	holdsLock bool
	linkLayer string
	state     atomic.Pointer[string]
	// value gives a counter's value at a reader's read number n.
	value func(counter string, n uint64) (uint64, error)

	mu sync.Mutex
	// devices gives the identity of each device's one port.
	devices map[string]int
	readers int
}

func newFake(driver string, counters ...string) *fake {
	f := &fake{driver: driver, devices: map[string]int{"nic0": 0}, value: func(_ string, n uint64) (uint64, error) { return n, nil }}
	for _, name := range counters {
		series := schema.Series{Counter: name, Kind: schema.Counter, Bits: 64}
		if name == "tx_bytes" {
			series.Group, series.Unit = schema.Traffic, schema.Bytes
		}
		f.counters = append(f.counters, source.Counter{Series: series})
	}
	return f
}

func (f *fake) as(name string) registration {
	return registration{name: name, rdma: true, make: func(*source.Options, *Config) (source.Source, error) { return f, nil }}
}

func (f *fake) setDevices(devices map[string]int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.devices = devices
}

func (f *fake) countReaders(more int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readers += more
	return f.readers
}

func (f *fake) Find() (ports []source.Port, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, identity := range f.devices {
		ports = append(ports, source.Port{Port: schema.Port{Device: name + "/1"}, Identity: fmt.Sprint(identity), Name: name, Number: 1})
	}
	return ports, nil
}

func (f *fake) Describe(port *source.Port) {
	port.Driver, port.LinkLayer = f.driver, cmp.Or(f.linkLayer, port.LinkLayer)
	if state := f.state.Load(); state != nil {
		port.State = *state
	}
}

func (f *fake) Offer(source.Port) (source.Offer, error) {
	return source.Offer{Counters: f.counters, Timing: f.timing, HoldsLock: f.holdsLock, Open: func(chosen []source.Counter) (source.Reader, error) {
		f.countReaders(1)
		return &fakeReader{fake: f, chosen: chosen}, nil
	}}, nil
}

type fakeReader struct {
	*fake
	chosen []source.Counter
	reads  uint64
}

func (r *fakeReader) Read(sample *source.Sample) (err error) {
	r.reads++
	for i, c := range r.chosen {
		if sample.Values[i], err = r.value(c.Counter, r.reads); err != nil {
			return err
		}
		if r.timing == source.PerValue {
			sample.SetTimed(i, sample.Values[i], int64(r.reads), int64(r.reads))
		}
	}
	return nil
}

func (r *fakeReader) Close() error { r.countReaders(-1); return nil }

type row struct {
	tickNs, timeNs, readNs int64
	value, delta           uint64
	restart                bool
}

// A trial is a recording into memory, which holds it to the writer's contract.
type trial struct {
	testing.TB
	*Recorder
	// commit, if set, is called at each commit.
	commit func(context.Context) error

	mu       sync.Mutex
	warnings []string
	rows     map[string][]row
	series   map[string]*schema.Series
	streams  map[int]schema.Stream
	events   []string
}

func openTrial(t *testing.T, config Config, registry ...registration) *trial {
	t.Helper()
	tr := &trial{TB: t, rows: map[string][]row{}, series: map[string]*schema.Series{}, streams: map[int]schema.Stream{}}
	if config.Warn == nil {
		config.Warn = func(line string) { tr.warnings = append(tr.warnings, line) }
	}
	var err error
	if tr.Recorder, err = open(config, registry); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tr.Close() })
	return tr
}

func (tr *trial) Write(batch *schema.Batch) error {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	c, i := batch.Columns(), 0
	for _, run := range batch.Runs() {
		name := run.Series.Device + " " + run.Series.Counter
		if known := tr.series[name]; known != nil && known != run.Series {
			tr.Errorf("%s has two sets of facts", name)
		}
		tr.series[name] = run.Series
		for n := range run.Rows {
			tr.addRow(name, row{c.TickNs[i], c.TimeNs[i], c.ReadNs[i], uint64(c.Value[i]), uint64(c.Delta[i]), run.Restart && n == 0})
			i++
		}
	}
	return nil
}

func (tr *trial) addRow(name string, r row) {
	var delta uint64
	if rows := tr.rows[name]; len(rows) > 0 {
		last := rows[len(rows)-1]
		if r.timeNs < last.timeNs {
			tr.Errorf("%s goes back from %+v to %+v", name, last, r)
		}
		if !r.restart {
			delta, _ = tr.series[name].Increase(last.value, r.value, r.timeNs-last.timeNs)
		}
	}
	if r.delta != delta {
		tr.Errorf("%s: %+v should have the delta %d", name, r, delta)
	}
	tr.rows[name] = append(tr.rows[name], r)
}

func (tr *trial) Commit(ctx context.Context, progress schema.Progress) error {
	tr.mu.Lock()
	for _, s := range progress.Streams {
		tr.streams[s.ID] = s
		if s.Deadlines != s.Reads+s.Missed+s.Dropped+s.Failed {
			tr.Errorf("the counts do not add up: %+v", s)
		}
	}
	for name, series := range tr.series {
		if s := tr.streams[series.Stream]; int64(len(tr.rows[name])) > s.Reads {
			tr.Errorf("%s has %d rows from %d reads", name, len(tr.rows[name]), s.Reads)
		}
	}
	for _, e := range progress.Events {
		tr.events = append(tr.events, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Device)))
	}
	tr.mu.Unlock()
	if tr.commit != nil {
		return tr.commit(ctx)
	}
	return nil
}

// during records from before the function is called until it has returned.
func (tr *trial) during(function func()) {
	tr.Helper()
	ctx, stop := context.WithCancel(context.Background())
	result := make(chan error)
	go func() { result <- tr.Run(ctx, tr) }()
	defer func() {
		stop()
		if err := <-result; err != nil {
			tr.Error(err)
		}
	}()
	<-tr.Started()
	function()
}

func (tr *trial) await(what string, holds func() bool) {
	tr.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			tr.Fatalf("waited in vain until %s: %+v", what, tr.Status())
		}
	}
}

// awaitReads waits until a running stream of the device has n reads more.
func (tr *trial) awaitReads(device string, n int64) {
	tr.Helper()
	reads := func() (sum int64) {
		for _, s := range tr.Status().Streams {
			if s.Device == device {
				sum += s.Reads
			}
		}
		return sum
	}
	goal := reads() + n
	tr.await("there were reads of "+device, func() bool { return reads() >= goal })
}

func (tr *trial) warned(words string) bool {
	return slices.ContainsFunc(tr.warnings, func(line string) bool { return strings.Contains(line, words) })
}

// layout tells each stream's source, interval and number of series.
func (tr *trial) layout() string {
	var streams []string
	for _, s := range tr.Status().Streams {
		streams = append(streams, fmt.Sprint(s.Source, " ", time.Duration(s.IntervalNs), " ", s.Series))
	}
	return strings.Join(streams, ", ")
}
