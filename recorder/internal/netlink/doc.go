// Package netlink finds RDMA ports and reads their drivers' counters through
// the kernel's nldev protocol, which skips the cache of sysfs. It also switches
// optional counters and per-QP counter sets on, and off again.
//
// A reply's counters shift when another tool switches one, so values go by name.
package netlink
