package main

import (
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// addressSpaceLeft returns how many more bytes the process may map, if there is a limit.
func addressSpaceLeft() (bytes int64, limited bool) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || int64(limit.Cur) < 0 {
		return 0, false
	}
	self, err := procfs.Self()
	if err != nil {
		return 0, false
	}
	stat, err := self.Stat()
	return int64(limit.Cur) - int64(stat.VSize), err == nil
}
