package recorder

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/rdmarec/rdmarec/internal/usage"
)

const (
	defaultInterval = time.Millisecond
	leastInterval   = time.Microsecond
	mostInterval    = 24 * time.Hour
)

// Config says what to record. Its zero value records every RDMA port, gently.
//
// Messages name a field by its flag of rdmarec record: --per-qp is PerQP,
// --device is Devices, --sysfs is SysfsRoot, and --rate SOURCE=RATE is SourceIntervals.
type Config struct {
	// Sources names the ways to read: auto, uverbs, netlink, sysfs, cxi, ethtool,
	// host, netdev and sim. The default, auto, stands for all but the last two.
	Sources []string
	// Devices and Counters select by glob. A leading ! excludes, and only
	// that leaves out a device of the source host.
	Devices, Counters []string
	// Items lists the item numbers that uverbs reads, as in "0-14,128".
	Items string

	// Interval is the time between reads. If it is 0 and Counters and Items name nothing,
	// the defaults are gentle: bytes are read every millisecond, what costs further
	// firmware commands every 10 ms, and a port that is down once a second.
	// A stream that would do harm at its pace is slowed, with a warning.
	Interval time.Duration
	// SourceIntervals holds intervals for single sources, which are never slowed.
	SourceIntervals map[string]time.Duration
	// Duration, if set, ends the recording.
	Duration time.Duration

	// MaxSeries, if set, makes [Open] refuse a selection of more series, before it takes much memory.
	// A port that comes later and would exceed it is left out, with a warning.
	MaxSeries int

	// CatalogFile is the path of the user's own table of counters.
	CatalogFile string
	// SysfsRoot stands in for /sys. With it, auto reads ports only through its files.
	SysfsRoot string

	// LinkBitsPerSecond, if set, is stored as every port's speed, in place of
	// what its driver claims.
	LinkBitsPerSecond int64

	// Enable names optional counters to switch on until [Recorder.Close].
	Enable []string
	// PerQP records per-QP counter sets, grouped by "pid", "type" or both.
	PerQP []string
	// Switched, if set, gets a note whenever those two have changed a port. With
	// it, another process can call SwitchOff if this one is killed.
	Switched func(note string)

	// Host, Labels and Command are stored with the recording.
	// Host is the machine's name by default.
	Host    string
	Labels  map[string]string
	Command []string

	// CPUs pins all threads of the process until [Recorder.Close].
	CPUs []int
	// Realtime runs the samplers under SCHED_FIFO.
	Realtime bool
	// Spin makes the samplers busy-wait, for the highest rates.
	Spin bool

	Sim SimConfig
	// SimJob describes a job whose traffic the source sim imitates.
	SimJob string

	// Warn gets each warning once, as one line. It is never called concurrently.
	Warn func(string)
}

// SimConfig shapes the source sim.
type SimConfig struct {
	// Devices is 1 by default, and Counters, of each device, 10.
	Devices, Counters int
	// Faults holds what is wrong with the first device: "pauses", "half-speed" or "resets".
	Faults []string
}

func (c *Config) checkTimes() error {
	for _, interval := range append(slices.Collect(maps.Values(c.SourceIntervals)), c.Interval) {
		if interval < leastInterval || interval > mostInterval {
			return usage.Errorf("cannot read every %v: choose a rate between once a day and 1MHz", interval)
		}
	}
	if c.LinkBitsPerSecond < 0 {
		return usage.Errorf("a link cannot carry %d bits a second: give a speed above 0", c.LinkBitsPerSecond)
	}
	if c.Duration < 0 {
		return usage.Errorf("cannot record for %v: give a duration above 0", c.Duration)
	}
	return nil
}

// checkHost guards the host column: one bad string makes other readers refuse the whole capture.
func (c *Config) checkHost() error {
	if !utf8.ValidString(c.Host) {
		return usage.Errorf("--host %q: want text in UTF-8", c.Host)
	}
	return nil
}

// A warner passes each distinct warning on, one at a time.
type warner struct {
	mu    sync.Mutex
	to    func(string)
	shown map[string]bool
}

func (w *warner) warn(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.to != nil && !w.shown[line] {
		w.shown[line] = true
		w.to(line)
	}
}
