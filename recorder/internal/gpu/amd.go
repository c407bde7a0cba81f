//go:build linux

package gpu

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// An amdLayout gives the offsets in one revision of struct gpu_metrics, from the driver's kgd_pp_interface.h.
type amdLayout struct {
	// cycles is accumulation_counter. A count of throttled cycles follows it for each of amdReasons.
	cycles int
	// clocks is current_gfxclk, which has amdClocks.
	clocks int
}

// amdLayouts has the content revisions of format 1 that count throttling.
var amdLayouts = map[byte]amdLayout{6: {32, 264}, 7: {40, 296}, 8: {40, 296}}

const amdTemperature, amdPower, amdClocks = 4, 10, 8

var amdReasons = [...]string{hostsignal.GPUHardwareHeat, hostsignal.GPUPowerCap, hostsignal.GPUHeat, hostsignal.GPURegulatorHeat, hostsignal.GPUMemoryHeat}

var errAMDLayout = errors.New("gpu_metrics has an unknown layout")

// FindAMD returns AMD's GPUs whose metrics have a known layout, in the order of their PCI addresses.
func FindAMD(sysfsRoot string, now func() int64) (gpus []GPU) {
	files, _ := filepath.Glob(filepath.Join(sysfsRoot, "bus/pci/drivers/amdgpu/*/gpu_metrics"))
	for i, file := range files {
		// A read wakes a Radeon that sleeps, so others are never read again.
		if table, _ := os.ReadFile(file); layoutOf(table) != (amdLayout{}) {
			r := &amdReader{file: file, now: now}
			counters := append([]string{hostsignal.GPUClock, hostsignal.GPUTemperature, hostsignal.GPUPower}, amdReasons[:]...)
			gpus = append(gpus, GPU{Index: i, PCIAddress: filepath.Base(filepath.Dir(file)), Counters: counters, Read: r.read})
		}
	}
	return gpus
}

// layoutOf returns the zero layout for a table that cannot be read.
func layoutOf(table []byte) amdLayout {
	const format, revision = 2, 3
	if len(table) <= revision || table[format] != 1 || len(table) < amdLayouts[table[revision]].clocks+2*amdClocks {
		return amdLayout{}
	}
	return amdLayouts[table[revision]]
}

// An amdReader turns throttled cycles into time: the firmware counts all its cycles too, but not how long they are.
type amdReader struct {
	file string
	now  func() int64
	// lastNs, cycles and throttled are those of the last read. lastNs is 0 before the first.
	lastNs      int64
	cycles      uint32
	throttled   [len(amdReasons)]uint32
	throttledNs [len(amdReasons)]float64
}

func (r *amdReader) read(values source.Values) (int64, error) {
	table, err := os.ReadFile(r.file)
	if err != nil {
		return 0, err
	}
	return 0, r.decode(table, r.now(), values)
}

// decode passes over each field that is all ones, which is how the driver says that it has none.
func (r *amdReader) decode(table []byte, nowNs int64, values source.Values) error {
	layout := layoutOf(table)
	if layout == (amdLayout{}) {
		return errAMDLayout
	}
	setLowest := func(signal string, offset, count int) {
		lowest := uint16(math.MaxUint16)
		for i := range count {
			lowest = min(lowest, binary.NativeEndian.Uint16(table[offset+2*i:]))
		}
		if lowest != math.MaxUint16 {
			values[signal] = uint64(lowest)
		}
	}
	setLowest(hostsignal.GPUTemperature, amdTemperature, 1)
	setLowest(hostsignal.GPUPower, amdPower, 1)
	setLowest(hostsignal.GPUClock, layout.clocks, amdClocks)

	cycles := binary.NativeEndian.Uint32(table[layout.cycles:])
	if cycles == math.MaxUint32 {
		return nil
	}
	passed := cycles - r.cycles
	for i, reason := range amdReasons {
		throttled := binary.NativeEndian.Uint32(table[layout.cycles+4+4*i:])
		if throttled == math.MaxUint32 {
			continue
		}
		// After a reset of the GPU the counts fall, and the time between the two reads is unknown.
		if held := throttled - r.throttled[i]; r.lastNs != 0 && passed > 0 && passed < math.MaxInt32 && held <= passed {
			r.throttledNs[i] += float64(nowNs-r.lastNs) * float64(held) / float64(passed)
		}
		r.throttled[i], values[reason] = throttled, uint64(r.throttledNs[i]/1000)
	}
	r.lastNs, r.cycles = nowNs, cycles
	return nil
}
