package sink

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

var thisMachine = sync.OnceValue(func() capfile.Owner {
	// Cluster nodes often share a machine id, and containers a host name.
	name, _ := os.Hostname()
	id, _ := os.ReadFile("/etc/machine-id")
	owner := capfile.Owner{Machine: digest(append(id, name...))}
	if boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		owner.Boot = digest(boot)
	}
	return owner
})

// digest keeps the ids themselves out of a capture.
func digest(id []byte) string {
	sum := sha256.Sum256(append([]byte("rdmarec "), id...))
	return hex.EncodeToString(sum[:8])
}

// claim locks a new file for as long as it stays open, where the file system has locks.
func claim(f file) capfile.Owner {
	owner := thisMachine()
	if osFile, ok := f.(*os.File); ok {
		owner.Locked = unix.Flock(int(osFile.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
	}
	return owner
}

// writerOf trusts a lock only under the kernel that took it: on a shared file
// system, locks may be local to each host.
func writerOf(path string, owner capfile.Owner) writerState {
	here := thisMachine()
	f, err := os.Open(path)
	if err != nil || here.Boot == "" || owner.Boot == "" {
		return writerUnknown
	}
	defer f.Close()
	switch {
	case owner.Boot == here.Boot && owner.Locked:
		if err := unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB); err == nil {
			return writerGone
		} else if errors.Is(err, unix.EWOULDBLOCK) {
			return writerRunning
		}
	case owner.Boot != here.Boot && owner.Machine == here.Machine && predatesBoot(f):
		return writerGone
	}
	return writerUnknown
}

func predatesBoot(f *os.File) bool {
	var uptime unix.Timespec
	info, err := f.Stat()
	return err == nil && unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) == nil &&
		time.Since(info.ModTime()) > time.Duration(uptime.Nano())
}
