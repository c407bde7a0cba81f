//go:build linux

package sysfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// O_NONBLOCK means nothing to sysfs, but keeps a pipe in a copied tree from hanging us.
const openFlags = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK

// Text returns the trimmed start of a file, or "" if it cannot be read.
func Text(path ...string) string {
	fd, err := unix.Open(filepath.Join(path...), openFlags, 0)
	if err != nil {
		source.NoteShortage(err)
		return ""
	}
	defer unix.Close(fd)
	var content [512]byte
	n, _ := unix.Pread(fd, content[:], 0)
	return strings.TrimSpace(string(content[:max(n, 0)]))
}

// Number returns the number that a file holds, or 0.
func Number(path ...string) int {
	n, err := strconv.ParseInt(Text(path...), 10, 32)
	if err != nil {
		return 0
	}
	return max(int(n), 0)
}

// Names returns the sorted names in a folder, and none if it cannot be read.
func Names(path ...string) []string {
	names, _ := List(path...)
	return names
}

// List is [Names] for a finder, which must not take an error in looking for a
// removal. A folder that does not exist is empty.
func List(path ...string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(path...))
	source.NoteShortage(err)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		err = nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Identity tells a folder from all others, and from a later one of the same
// name. It follows links, which a class's entries are.
func Identity(path ...string) (identity string, isFolder bool) {
	var stat unix.Stat_t
	if unix.Stat(filepath.Join(path...), &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return "", false
	}
	return fmt.Sprintf("inode %d:%d", stat.Dev, stat.Ino), true
}

// BusDriver returns the driver of the hardware behind a class device's folder.
func BusDriver(dir string) string {
	if target, err := os.Readlink(filepath.Join(dir, "device", "driver")); err == nil {
		return filepath.Base(target)
	}
	for line := range strings.Lines(Text(dir, "device", "uevent")) {
		if driver, found := strings.CutPrefix(line, "DRIVER="); found {
			return strings.TrimSpace(driver)
		}
	}
	return ""
}

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// DescribePCI sets the address and link of the PCI function that a class
// device's folder belongs to. A subfunction lies below its function.
func DescribePCI(port *schema.Port, dir string) {
	function, err := filepath.EvalSymlinks(filepath.Join(dir, "device"))
	if err != nil {
		return
	}
	if !pciAddress.MatchString(filepath.Base(function)) {
		if function = filepath.Dir(function); !pciAddress.MatchString(filepath.Base(function)) {
			return
		}
	}
	port.PCIAddress = filepath.Base(function)
	// A virtual function has no link of its own, and gives a width of 0.
	if lanes := Number(function, "current_link_width"); lanes > 0 {
		if speed, _, found := strings.Cut(Text(function, "current_link_speed"), " GT/s"); found {
			port.PCILink = fmt.Sprintf("%s GT/s x%d", speed, lanes)
		}
	}
}

// DescribeInterface sets the MTU of the port's network interface.
func DescribeInterface(port *schema.Port, root, dir string) {
	if port.Interface != "" {
		port.MTU = cmp.Or(Number(dir, "device", "net", port.Interface, "mtu"), Number(root, "class", "net", port.Interface, "mtu"), port.MTU)
	}
}
