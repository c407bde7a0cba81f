// Package sysfs finds RDMA ports in class/infiniband, tells their facts, and
// reads the files of their counters/, counters_ext/ and hw_counters/ folders.
//
// It writes nothing, and opens only the counters that it is asked to read.
package sysfs
