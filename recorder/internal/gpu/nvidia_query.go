//go:build linux

package gpu

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// An nvidiaField is nvidia-smi's name for a signal.
type nvidiaField struct{ name, signal string }

// nvidiaFields has a signal's newer name first.
var nvidiaFields = []nvidiaField{
	{"clocks.current.sm", hostsignal.GPUClock},
	{"temperature.gpu", hostsignal.GPUTemperature},
	{"power.draw", hostsignal.GPUPower},
	{"clocks_event_reasons.active", hostsignal.GPUThrottled},
	{"clocks_throttle_reasons.active", hostsignal.GPUThrottled},
	{"clocks_event_reasons_counters.sw_power_cap", hostsignal.GPUPowerCap},
	{"clocks_event_reasons_counters.sw_thermal_slowdown", hostsignal.GPUHeat},
	{"clocks_event_reasons_counters.hw_thermal_slowdown", hostsignal.GPUHardwareHeat},
	{"clocks_event_reasons_counters.hw_power_brake_slowdown", hostsignal.GPUPowerBrake},
	{"clocks_event_reasons_counters.sync_boost", hostsignal.GPUSyncBoost},
}

// throttlingReasons are the bits of the active reasons other than being idle, or having a clock set.
const throttlingReasons = 0xfc

// addKnownFields takes a line of --help-query-gpu. One that starts a field reads: "NAME" or "OTHER NAME".
func addKnownFields(known map[string]bool, line string) {
	if strings.HasPrefix(line, `"`) {
		for word := range strings.FieldsSeq(line) {
			known[strings.Trim(word, `"`)] = true
		}
	}
}

// A query lists the fields that follow a GPU's index and PCI address.
type query []nvidiaField

func newQuery(known map[string]bool) (q query) {
	for _, field := range nvidiaFields {
		if known[field.name] && !slices.Contains(q.signals(), field.signal) {
			q = append(q, field)
		}
	}
	return q
}

func (q query) signals() (signals []string) {
	for _, field := range q {
		signals = append(signals, field.signal)
	}
	return signals
}

func (q query) String() string {
	names := "index,pci.bus_id"
	for _, field := range q {
		names += "," + field.name
	}
	return names
}

type nvidiaSample struct {
	index      int
	pciAddress string
	timeNs     int64
	values     source.Values
}

var busID = regexp.MustCompile(`^([0-9a-f]{4,8}):([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])$`)

// parse returns false for a line that is no GPU's. It leaves out a value that is no number, such as [N/A].
func (q query) parse(line string) (nvidiaSample, bool) {
	cells := strings.Split(line, ",")
	if len(cells) != 2+len(q) {
		return nvidiaSample{}, false
	}
	index, err := strconv.ParseUint(strings.TrimSpace(cells[0]), 10, 8)
	address := busID.FindStringSubmatch(strings.ToLower(strings.TrimSpace(cells[1])))
	if err != nil || address == nil {
		return nvidiaSample{}, false
	}
	domain, _ := strconv.ParseUint(address[1], 16, 32) // it has eight digits here, and four in sysfs
	sample := nvidiaSample{index: int(index), pciAddress: fmt.Sprintf("%04x:%s", domain, address[2]), values: source.Values{}}
	for i, field := range q {
		text, _, _ := strings.Cut(strings.TrimSpace(cells[2+i]), " ")
		if field.signal == hostsignal.GPUThrottled {
			if reasons, err := strconv.ParseUint(text, 0, 64); err == nil {
				sample.values[field.signal] = min(reasons&throttlingReasons, 1)
			}
		} else if value, err := strconv.ParseFloat(text, 64); err == nil && value >= 0 && value < 1<<53 {
			sample.values[field.signal] = uint64(math.Round(value))
		}
	}
	return sample, true
}
