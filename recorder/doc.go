// Package recorder samples the counters of RDMA NICs and network interfaces, and
// hands them to a [schema.Writer] as Arrow record batches.
//
// [Open] finds the devices and plans a stream for each source and pace.
// [Recorder.Run] reads each stream from a thread of its own, and raises
// GOMAXPROCS by their number while it does. A slow writer never delays a read:
// what does not fit in memory is dropped, and counted.
//
// The package builds everywhere, but records only on Linux. Its errors and
// warnings name the flags of the rdmarec command, which mirror [Config].
package recorder
