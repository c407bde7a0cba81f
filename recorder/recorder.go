package recorder

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/internal/version"
	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/drain"
	"github.com/rdmarec/rdmarec/recorder/internal/follow"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/signals"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// Devices are looked for often enough that an open file never holds up a
// deletion for two seconds. Per-QP sets go unrecorded until they are found.
const (
	devicePoll = 500 * time.Millisecond
	setPoll    = 100 * time.Millisecond
)

// A Recorder makes one recording.
type Recorder struct {
	setup     *setup
	recording schema.Recording
	drain     *drain.Drain
	follower  *follow.Follower
	// signals is nil without the source host.
	signals *signals.Signals
	unpin   func()

	started chan struct{}
	// runNs and endNs are 0 until Run has begun and ended.
	runNs, endNs atomic.Int64
	close        func() error

	mu     sync.Mutex
	closed bool
	// stopRun ends Run and waits for it. It is nil until Run has begun.
	stopRun func()
}

// Open checks the configuration, switches on what it asks for, and opens and
// times the devices. The caller must call [Recorder.Close].
func Open(config Config) (*Recorder, error) {
	r, err := open(config, registry)
	return r, classify(err)
}

func open(config Config, registry []registration) (*Recorder, error) {
	s, err := newSetup(config, registry)
	if err != nil {
		return nil, err
	}
	r := &Recorder{setup: s, started: make(chan struct{}), unpin: func() {}}
	r.close = sync.OnceValue(r.restore)
	r.drain = drain.New(s.planner.Clock, &r.recording)
	poll := devicePoll
	if len(config.PerQP) > 0 {
		poll = setPoll
	}
	r.follower = follow.New(follow.Config{
		Census: s.census, Devices: s.devices, Planner: &s.planner, Drain: r.drain, Poll: poll, CPUs: config.cpus(), MaxSeries: config.MaxSeries,
		Pacing:  sampler.Pacing{Realtime: config.Realtime, Spin: config.Spin},
		Prepare: r.prepareLatecomer, Review: s.review,
	})
	for _, step := range []func() error{r.schedule, r.openPorts, r.describeRecording} {
		if err := step(); err != nil {
			_ = r.Close() // the first error says more
			return nil, err
		}
	}
	return r, nil
}

func (r *Recorder) schedule() error {
	config := &r.setup.config
	if config.Realtime {
		if err := sampler.CheckRealtime(); err != nil {
			return fmt.Errorf("--realtime needs CAP_SYS_NICE or a ulimit -r above 0 (%w): run as root, or drop it", err)
		}
	}
	if len(config.CPUs) == 0 {
		return nil
	}
	unpin, err := pin(config.CPUs)
	if err == nil {
		r.unpin = unpin
	}
	return err
}

func (r *Recorder) openPorts() error {
	s := r.setup
	ports, err := s.selectPorts()
	for _, switcher := range s.switchers {
		if err == nil {
			err = switcher.SwitchOn(ports)
		}
	}
	if err == nil && len(s.config.PerQP) > 0 {
		ports, err = s.selectPorts() // now with the sets that are there already
	}
	if err != nil {
		return err
	}
	opened := r.follower.Open(ports)
	if err := r.checkSize(); err != nil {
		return classified{err, ErrTooLarge}
	}
	if err := s.checkPlans(opened); err != nil {
		return err
	}
	for _, port := range opened {
		s.review(port)
	}
	r.warnOfSpinning()
	r.openSignals(opened)
	return nil
}

func (r *Recorder) checkSize() error {
	if r.follower.HasTooManySeries() {
		return usage.Errorf("more counters are selected than the %d that a file holds: select fewer", r.setup.config.MaxSeries)
	}
	// Small rings need no check. Large ones come with a writer that needs room too.
	const mib, smallRings, forWriting = 1 << 20, 64 << 20, 256 << 20
	if bytes := r.follower.RingBytes(); bytes > smallRings {
		if err := sampler.CheckMemory(bytes + forWriting); err != nil {
			return usage.Errorf("the selected counters need %d MiB of memory (%w): select fewer, or lower the rate", (bytes+forWriting)/mib, err)
		}
	}
	return nil
}

func (r *Recorder) warnOfSpinning() {
	config := &r.setup.config
	cpus, spinning := config.cpus(), 0
	for _, stream := range r.Status().Streams {
		if config.Spin && stream.IntervalNs <= int64(sampler.SpinSpan) {
			spinning++
		}
	}
	if spinning >= cpus {
		r.setup.planner.Warn("--spin takes up to a CPU for each sampling thread (%d here), which may leave none of the %d for writing: expect missed reads", spinning, cpus)
	}
}

func (r *Recorder) prepareLatecomer(port source.Port) {
	for _, switcher := range r.setup.switchers {
		// A usage error says that this port lacks what others have.
		if err := switcher.SwitchOn([]source.Port{port}); err != nil && !usage.Is(err) {
			r.setup.planner.Warn("%v", err)
		}
	}
}

func (r *Recorder) describeRecording() (err error) {
	config := &r.setup.config
	var id [6]byte
	_, _ = rand.Read(id[:]) // it never fails
	r.recording = schema.Recording{
		ID: hex.EncodeToString(id[:]), Host: config.Host, StartNs: r.setup.planner.Clock.Now(),
		Command: config.Command, ArgsAsked: len(config.Command) > 1, Labels: config.Labels, Kernel: kernelRelease(), Version: version.String(),
		Clock: clock.KernelState(),
	}
	if config.Host == "" {
		if r.recording.Host, err = os.Hostname(); err != nil {
			return fmt.Errorf("cannot tell this host's name (%w): give it with --host", err)
		}
		r.recording.Host = source.AsText(r.recording.Host)
	}
	return nil
}

// Recording returns what is stored of the recording as a whole.
func (r *Recorder) Recording() schema.Recording { return r.recording }

// Run records into w. It returns nil when ctx ends, [Config.Duration] is over or
// the Recorder is closed, and the writer's error if that fails. It does not close w.
//
// Each stream is read at once and again at the end, so that deltas cover the
// whole run. A stuck read delays the return by under a second.
//
// A Recorder runs once. Run returns [ErrAlreadyRun] when it is called again, and
// [ErrClosed] after [Recorder.Close].
func (r *Recorder) Run(ctx context.Context, w schema.Writer) error {
	clock := r.setup.planner.Clock
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	returned := make(chan struct{})
	defer close(returned)
	if err := r.beginRun(func() { stop(); <-returned }); err != nil {
		return err
	}
	r.runNs.Store(clock.Now())
	markStarted := sync.OnceFunc(func() { close(r.started) })
	defer markStarted()

	finished := make(chan struct{})
	go func() {
		defer close(finished)
		var beside sync.WaitGroup
		defer beside.Wait()
		beside.Go(func() { r.runSignals(ctx) })
		r.follower.Run(ctx, func() {
			markStarted()
			if duration := r.setup.config.Duration; duration > 0 {
				timer := time.AfterFunc(duration, stop)
				context.AfterFunc(ctx, func() { timer.Stop() })
			}
		})
		r.endNs.Store(clock.Now())
	}()
	err := r.drain.Run(ctx, r.follower.Timed(w), finished)
	stop()
	<-finished
	r.drain.Close()
	if len(r.setup.config.PerQP) > 0 && !r.follower.SawSets() {
		r.setup.planner.Warn("no per-QP counter set appeared: the driver makes none, or no QP was created during the recording")
	}
	return err
}

func (r *Recorder) beginRun(stop func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return ErrClosed
	case r.stopRun != nil:
		return ErrAlreadyRun
	}
	r.stopRun = stop
	return nil
}

// Started is closed once [Recorder.Run] has taken the first read of every stream
// that is not stuck, or when it is clear that there will be none. Whatever happens later is in the deltas.
func (r *Recorder) Started() <-chan struct{} { return r.started }

// Close closes the devices and restores what [Open] has changed. If
// [Recorder.Run] is under way, Close first ends it and waits for it, so the
// writer must not call Close. Further calls return the first one's result.
func (r *Recorder) Close() error { return r.close() }

func (r *Recorder) restore() (err error) {
	r.mu.Lock()
	r.closed = true
	stopRun := r.stopRun
	r.mu.Unlock()
	if stopRun != nil {
		stopRun()
	} else {
		close(r.started)
	}
	r.follower.Close()
	r.unpin()
	for _, switcher := range r.setup.switchers {
		err = errors.Join(err, switcher.Restore())
	}
	return err
}
