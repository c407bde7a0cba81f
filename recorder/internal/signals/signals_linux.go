package signals

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/gpu"
	"github.com/rdmarec/rdmarec/recorder/internal/host"
	"github.com/rdmarec/rdmarec/recorder/internal/plan"
	"github.com/rdmarec/rdmarec/recorder/internal/sampler"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// lastReadPatience bounds the wait for a read that is stuck at the end.
const lastReadPatience = 500 * time.Millisecond

// Signals samples those of one recording.
type Signals struct {
	Config
	host *host.Host

	// mu guards the rest, as GPUs are found at any time. pool is nil once the recording has ended.
	mu       sync.Mutex
	pool     *sampler.Pool
	samplers []*sampler.Sampler
}

// New opens nothing.
func New(config Config) *Signals {
	return &Signals{Config: config, host: host.New("/proc", config.Clock.Now, config.Drain.Note)}
}

// Watch adds a process and its descendants to the job. Any goroutine may call it.
func (s *Signals) Watch(pid int) { s.host.Watch(pid) }

// Run samples until ctx ends, and then takes the last reads.
func (s *Signals) Run(ctx context.Context) {
	s.pool = sampler.NewPool(s.Clock, sampler.Pacing{}, 1)
	read := func(values source.Values) (int64, error) {
		s.host.Read(values)
		return 0, nil
	}
	s.start(hostsignal.Device, host.Counters, schema.Series{}, max(s.Interval, ShortestInterval), &reader{read: read, close: s.host.Close})
	if s.GPUs {
		go s.findGPUs(ctx)
	}
	<-ctx.Done()

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range s.samplers {
		one.Stop()
	}
	limit := time.Now().Add(lastReadPatience)
	for _, one := range s.samplers {
		one.Finish(limit)
	}
	s.pool.Close()
	s.pool = nil
}

// findGPUs may never return, as a driver may hang.
func (s *Signals) findGPUs(ctx context.Context) {
	interval := max(s.Interval, gpu.Interval)
	start := func(g gpu.GPU, firstNumber int) {
		place := schema.Series{PCIAddress: g.PCIAddress, NearestPorts: gpu.NearestPorts(s.SysfsRoot, g.PCIAddress, s.Ports)}
		s.start(fmt.Sprint(hostsignal.GPUPrefix, firstNumber+g.Index), g.Counters, place, interval, &reader{read: g.Read, close: func() {}})
	}
	afterAMD := 0
	for _, g := range gpu.FindAMD(s.SysfsRoot, s.Clock.Now) {
		start(g, 0)
		afterAMD = g.Index + 1
	}
	nvidia := gpu.NVIDIA{Interval: interval, Now: s.Clock.Now, Found: func(g gpu.GPU) { start(g, afterAMD) }}
	nvidia.Failed = func(err error, answered bool) {
		// Hosts without a GPU often have the program all the same.
		if answered || s.Named {
			s.Drain.Note(schema.Event{TimeNs: s.Clock.Now(), Kind: schema.ReadsFailing, Detail: schema.SourceHost + ": " + source.AsText(err.Error())})
			s.Warn("GPUs are not being recorded: %v", err)
		}
	}
	nvidia.Run(ctx)
}

// start samples those of a device's counters that the user has not left out. place has a GPU's facts.
func (s *Signals) start(device string, counters []string, place schema.Series, interval time.Duration, r *reader) {
	r.now = s.Clock.Now
	r.counters = slices.DeleteFunc(slices.Clone(counters), func(counter string) bool { return s.Excludes(device, counter) })
	stream := &plan.Stream{Source: schema.SourceHost, Timing: source.PerValue, Nominal: interval, Interval: interval}
	if device == hostsignal.Device {
		stream.Timing = source.PerRead
	}
	for i, counter := range r.counters {
		facts, _ := hostsignal.Describe(device, counter)
		facts.PCIAddress, facts.NearestPorts = place.PCIAddress, place.NearestPorts
		stream.Counters = append(stream.Counters, source.Counter{Series: facts})
		stream.Outputs = append(stream.Outputs, plan.Output{Series: facts, Inputs: []int{i}})
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pool == nil || len(r.counters) == 0 {
		return
	}
	started, err := s.pool.Add(sampler.Config{
		Reader: r, Counters: len(r.counters), Timing: stream.Timing, Interval: interval, Shortest: interval, Waits: true, NIC: device,
	})
	if err != nil {
		s.Warn("%s is not recorded: %v", device, err)
		return
	}
	s.Drain.AnnounceSignals(device, stream)
	s.Drain.Add(device, stream, started)
	s.samplers = append(s.samplers, started)
	s.pool.Start()
}

// A reader lays values out as a sampler wants them. It may allocate, as it has no port's thread.
type reader struct {
	counters []string
	now      func() int64
	// read returns when the values were taken, or 0 if that is now.
	read   func(source.Values) (timeNs int64, _ error)
	close  func()
	values source.Values
}

func (r *reader) Read(sample *source.Sample) error {
	if r.values == nil {
		r.values = source.Values{}
	}
	clear(r.values)
	startNs := r.now()
	endNs, err := r.read(r.values)
	if endNs == 0 {
		endNs = r.now()
	}
	for i, counter := range r.counters {
		switch value, has := r.values[counter]; {
		case !has:
			sample.SetAbsent(i)
		case len(sample.Times) > 0:
			sample.SetTimed(i, value, min(startNs, endNs), endNs)
		default:
			sample.Values[i] = value
		}
	}
	return err
}

func (r *reader) Close() error {
	r.close()
	return nil
}
