// Package trace writes a capture in the Trace Event JSON format that Perfetto
// reads, and merges the traces of PyTorch's profiler into it.
//
// As in PyTorch's traces, ts counts microseconds from baseTimeNanoseconds.
// Perfetto ignores that base, so all merged events are moved onto one.
// Nothing here holds more than one event of a profile in memory.
package trace
