// Package hostsignal names the series of the source "host", for the recorder
// that writes them and the readers that look for a cause in them.
package hostsignal

import (
	"maps"
	"regexp"
	"slices"

	"github.com/rdmarec/rdmarec/schema"
)

// Device is the device of all signals but the GPUs'. Those are GPUPrefix and a number.
const (
	Device    = "host"
	GPUPrefix = "gpu"
)

// The signals of the wrapped commands with all their descendants, of their cgroups, and of the whole host.
const (
	Processes   = "job.processes"
	Stopped     = "job.stopped"
	CPUTime     = "job.cpu_time"
	CPUWait     = "job.cpu_wait"
	IOWait      = "job.io_wait"
	MajorFaults = "job.major_faults"

	CPUThrottled         = "cgroup.cpu_throttled"
	CgroupCPUPressure    = "cgroup.cpu_pressure"
	CgroupIOPressure     = "cgroup.io_pressure"
	CgroupMemoryPressure = "cgroup.memory_pressure"

	CPUPressure    = "host.cpu_pressure"
	IOPressure     = "host.io_pressure"
	MemoryPressure = "host.memory_pressure"
)

// The signals of a GPU. Those that start with GPUThrottledBy count the time for which one reason held its clock down.
const (
	GPUClock       = "gpu.clock"
	GPUTemperature = "gpu.temperature"
	GPUPower       = "gpu.power"
	GPUThrottled   = "gpu.throttled"

	GPUThrottledBy   = "gpu.throttled_by."
	GPUPowerCap      = GPUThrottledBy + "power_cap"
	GPUHeat          = GPUThrottledBy + "heat"
	GPUHardwareHeat  = GPUThrottledBy + "hardware_heat"
	GPUPowerBrake    = GPUThrottledBy + "power_brake"
	GPUSyncBoost     = GPUThrottledBy + "sync_boost"
	GPURegulatorHeat = GPUThrottledBy + "regulator_heat"
	GPUMemoryHeat    = GPUThrottledBy + "memory_heat"
)

var (
	duration = schema.Series{Kind: schema.Counter, Unit: schema.Microseconds}
	level    = schema.Series{Kind: schema.Gauge}

	facts = map[string]schema.Series{
		Processes: level, Stopped: level, CPUTime: duration, CPUWait: duration, IOWait: duration, MajorFaults: {Kind: schema.Counter},
		CPUThrottled: duration, CgroupCPUPressure: duration, CgroupIOPressure: duration, CgroupMemoryPressure: duration,
		CPUPressure: duration, IOPressure: duration, MemoryPressure: duration,

		GPUClock: {Kind: schema.Gauge, Unit: "MHz"}, GPUTemperature: {Kind: schema.Gauge, Unit: "°C"}, GPUPower: {Kind: schema.Gauge, Unit: "W"},
		GPUThrottled: level, GPUPowerCap: duration, GPUHeat: duration, GPUHardwareHeat: duration, GPUPowerBrake: duration,
		GPUSyncBoost: duration, GPURegulatorHeat: duration, GPUMemoryHeat: duration,
	}
	devices = regexp.MustCompile(`^(` + Device + `|` + GPUPrefix + `[0-9]+)$`)
)

// Describe returns the facts of a signal, or false if the names are not those of one.
func Describe(device, counter string) (schema.Series, bool) {
	s := facts[counter]
	s.Device, s.Counter, s.Source, s.Bits = device, counter, schema.SourceHost, 64
	return s, Is(device, counter)
}

// Is reports whether the names are those of a signal.
func Is(device, counter string) bool {
	_, known := facts[counter]
	return known && devices.MatchString(device)
}

// Names returns the names of all signals.
func Names() []string { return slices.Sorted(maps.Keys(facts)) }

// IsCrash reports whether an exit status tells of a signal that launchers, users and
// closed pipes do not send first: any but SIGHUP, SIGINT, SIGPIPE and SIGTERM.
func IsCrash(status int) bool { return !slices.Contains([]int{0, 1, 2, 13, 15}, SignalOf(status)) }

// SignalOf returns the signal that an exit status of 128 + N tells of, or 0.
func SignalOf(status int) int {
	const signalled, lastSignal = 128, 64
	if status <= signalled || status > signalled+lastSignal {
		return 0
	}
	return status - signalled
}
