package diskroom

import "golang.org/x/sys/unix"

func freeBytes(dir string) (bytes int64, known bool) {
	var disk unix.Statfs_t
	// Some network and FUSE file systems tell no size.
	if unix.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return 0, false
	}
	return int64(min(float64(disk.Bavail)*float64(disk.Frsize), 1<<62)), true
}
