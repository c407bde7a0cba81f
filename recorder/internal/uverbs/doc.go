// Package uverbs reads numbered items, each with the driver's time for it, in
// one read_counters_ex ioctl on a device's uverbs file.
//
// Whether a kernel and a driver can do that is found by trying, never by version.
package uverbs
