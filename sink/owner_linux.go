package sink

import (
	"crypto/sha256"
	"encoding/binary"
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

// markRunning locks a byte of the folder that stands for the recording, until
// the result is closed. Unlike a file's lock, it also holds between two files.
func markRunning(dir, recording string) *os.File {
	folder, err := os.Open(dir)
	if err == nil {
		_ = unix.FcntlFlock(folder.Fd(), unix.F_OFD_SETLK, byteOf(recording, unix.F_RDLCK))
	}
	return folder
}

// isRunning reports whether a recorder on this machine has marked the recording as running.
func isRunning(dir, recording string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	lock := byteOf(recording, unix.F_WRLCK)
	return unix.FcntlFlock(folder.Fd(), unix.F_OFD_GETLK, lock) == nil && lock.Type != unix.F_UNLCK
}

func byteOf(recording string, lock int16) *unix.Flock_t {
	sum := sha256.Sum256([]byte(recording))
	return &unix.Flock_t{Type: lock, Start: int64(binary.BigEndian.Uint64(sum[:]) >> 2), Len: 1}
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
