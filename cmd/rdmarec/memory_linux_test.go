package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
)

// inCgroupOf runs its other arguments where the cgroup's files, of either version, give the first as the limit.
// They are plain files in a mount namespace, so nothing enforces it.
const inCgroupOf = `set -e
for mount in $(findmnt -rn -t cgroup,cgroup2 -o TARGET); do
	mount -t tmpfs none "$mount"
	cut -d: -f3- /proc/self/cgroup | while read -r path; do
		mkdir -p "$mount$path"
		echo "$0" | tee "$mount$path/memory.max" >"$mount$path/memory.limit_in_bytes"
	done
done
exec "$@"`

func TestReadingKeepsToTheCgroupsMemory(t *testing.T) {
	testenv.Root(t, "mount files over the cgroup's")
	testenv.Program(t, "findmnt")
	dir := fleettest.Fleet{Hosts: 64, Ports: 8}.Write(t)
	// With GOGC=off, only a limit on memory makes the collector run.
	collects := func(limit string, env ...string) bool {
		cmd := exec.Command("sh", "-c", inCgroupOf, limit, "rdmarec", "report", dir, "-o", filepath.Join(t.TempDir(), "report.html"))
		cmd.Env = append(append(os.Environ(), "GOGC=off", "GODEBUG=gctrace=1", "GOMEMLIMIT="), env...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return strings.Contains(string(out), " MB goal")
	}
	const small, large = "16777216", "68719476736"
	if !collects(small) {
		t.Error("in 16 MiB, garbage is never collected")
	}
	if collects(large) || collects(small, "GOMEMLIMIT=64GiB") {
		t.Error("with room for 64 GiB, garbage is collected")
	}
}
