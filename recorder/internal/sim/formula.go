package sim

import "github.com/rdmarec/rdmarec/schema"

// Times are in nanoseconds.
const (
	millisecond = 1_000_000
	second      = 1000 * millisecond

	period    = 100 * millisecond
	txBurst   = 8 * millisecond
	rxBurst   = 3 * millisecond
	deviceLag = 10 * millisecond

	packetBytes = 4096
)

// The counters that have a meaning, in the order of named. Fillers follow them.
const (
	txBytes = iota
	rxBytes
	txPackets
	rxPackets
	txPausedNs
	ecnMarks
	discards
	symbolErrors
	cycles
	queueBytes
	namedCounters
)

var named = [namedCounters]schema.Series{
	txBytes:      {Counter: "tx_bytes", Group: schema.Traffic, Unit: schema.Bytes},
	rxBytes:      {Counter: "rx_bytes", Group: schema.Traffic, Unit: schema.Bytes},
	txPackets:    {Counter: "tx_packets", Group: schema.Traffic, Unit: schema.Packets},
	rxPackets:    {Counter: "rx_packets", Group: schema.Traffic, Unit: schema.Packets},
	txPausedNs:   {Counter: "tx_paused_ns", Group: schema.Congestion, Unit: schema.Nanoseconds},
	ecnMarks:     {Counter: "rx_ecn_marks", Group: schema.Congestion, Unit: schema.Packets},
	discards:     {Counter: "tx_discards", Group: schema.Errors, Unit: schema.Packets},
	symbolErrors: {Counter: "symbol_errors", Group: schema.Errors},
	cycles:       {Counter: "clock_cycles", Bits: 32, Overflow: schema.Wraps},
	queueBytes:   {Counter: "tx_queue_bytes", Kind: schema.Gauge, Unit: schema.Bytes},
}

type device struct {
	lag                       uint64
	pauses, halfSpeed, resets bool
	// job, if set, gives the bytes in place of the bursts.
	job    *job
	number int
}

// fill sets the values that the counters of these keys have at time t.
func (d device) fill(values []uint64, keys []int, t uint64) {
	u := t - d.lag
	// Every period is like the next, so counting from a whole second is a reset.
	v := u
	if d.resets {
		v = u % second
	}
	sending, receiving := during(v, 0, txBurst), during(v, period/2, rxBurst)

	var now [namedCounters]uint64
	now[txBytes], now[rxBytes] = 2*v+21*sending, 2*v+21*receiving
	if d.job != nil {
		now[txBytes], now[rxBytes] = d.job.bytes(d.number, t)
		sending, receiving = 0, 0
	} else if d.halfSpeed {
		now[txBytes], now[rxBytes] = now[txBytes]/2, now[rxBytes]/2
	}
	now[txPackets], now[rxPackets] = now[txBytes]/packetBytes, now[rxBytes]/packetBytes
	now[txPausedNs], now[ecnMarks] = sending/100, receiving/100_000
	if d.pauses {
		now[txPausedNs] = sending / 2
	}
	now[cycles] = 2 * u % (1 << 32)
	if u%period < txBurst && d.job == nil {
		now[queueBytes] = u % period / 8
	}

	for i, key := range keys {
		k := uint64(key)
		switch {
		case key < namedCounters:
			values[i] = now[key]
		case k%10 < 7:
			values[i] = k
		case k%10 < 9:
			values[i] = (v + k*millisecond) / (5 * second)
		default:
			values[i] = sending / 1000 * k
		}
	}
}

// during returns how much of the time up to t lay in a window of each period.
func during(t, start, length uint64) uint64 {
	return t/period*length + min(max(t%period, start)-start, length)
}
