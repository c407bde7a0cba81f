package recorder

import (
	"cmp"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

// Status is how a recording stands.
type Status struct {
	// Elapsed is the time for which it has run.
	Elapsed time.Duration
	// Streams holds every stream so far. Reads includes those not yet written.
	// A port's per-QP sets that have gone share one, as in mlx5_0/1/sets.
	// Those of the source host come once the recording runs.
	Streams []StreamStatus

	// The traffic of all ports, or without any, of all interfaces. It is up to a
	// second old. The rates are those of the last second, or of the last two reads if those are further apart.
	TxBytes, RxBytes                   uint64
	TxBytesPerSecond, RxBytesPerSecond float64
	// HasTraffic reports whether a byte counter has been read.
	HasTraffic bool
	// HasRates reports whether the rates are known, which takes two reads. They may be 0.
	HasRates bool

	// Simulated is set if any of the values are made up, which must then be shown.
	Simulated bool
}

// StreamStatus is how one stream stands.
type StreamStatus struct {
	schema.Stream
	// Series is how many values a read stores, at most.
	Series int
	// TimePerValue is set if each value has a time of its own, which takes more room.
	TimePerValue bool
	// DriverTime is set if those times are the driver's, which are stored to the nanosecond.
	DriverTime bool
	// Ended is set once the stream is no longer read.
	Ended bool
}

// Status may be called at any time, from any goroutine.
func (r *Recorder) Status() Status {
	streams, traffic := r.drain.Status()
	status := Status{
		TxBytes: traffic.TxBytes, RxBytes: traffic.RxBytes, HasTraffic: traffic.Known, HasRates: traffic.HasRates,
		TxBytesPerSecond: traffic.TxBytesPerSecond, RxBytesPerSecond: traffic.RxBytesPerSecond,
	}
	if runNs := r.runNs.Load(); runNs != 0 {
		status.Elapsed = time.Duration(cmp.Or(r.endNs.Load(), r.setup.planner.Clock.Now()) - runNs)
	}
	for _, stream := range streams {
		status.Streams = append(status.Streams, StreamStatus(stream))
		status.Simulated = status.Simulated || stream.Source == schema.SourceSim
	}
	return status
}
