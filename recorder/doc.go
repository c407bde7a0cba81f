// Package recorder samples the counters of RDMA NICs and network interfaces, and
// hands them to a [schema.Writer] as Arrow record batches.
//
// [Open] finds the devices and plans a stream for each source and pace.
// [Recorder.Run] reads the streams from a few threads, and raises GOMAXPROCS by
// their number until it returns. It slows the streams when they would keep a
// NIC, the CPUs or the writer too busy. A read never waits for the writer: what
// does not fit in memory is dropped, and counted.
//
// The package builds everywhere, but records only on Linux. Its errors and
// warnings name the flags that would cure them, which [Config] maps to its fields.
package recorder
