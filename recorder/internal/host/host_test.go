//go:build linux

package host

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// No process has a number above 2^22, so a pidfd of these never opens.
const command, rank = 5_000_000, 5_001_000

// A mock is a host whose /proc and cgroups are files that a test writes.
type mock struct {
	*testing.T
	*Host
	root   string
	nowNs  int64
	events []schema.Event
}

func newMock(t *testing.T) *mock {
	m := &mock{T: t, root: t.TempDir(), nowNs: 1e18}
	self := fmt.Sprint(os.Getpid())
	m.write("cgroup/cgroup.procs", "")
	m.write("proc/"+self+"/task/"+self+"/children", "")
	m.write("proc/"+self+"/schedstat", "1 1 1\n")
	if err := os.Symlink(self, m.root+"/proc/self"); err != nil {
		t.Fatal(err)
	}
	m.Host = New(m.root+"/proc", func() int64 { return m.nowNs }, func(e schema.Event) { m.events = append(m.events, e) })
	return m
}

func (m *mock) write(path, content string) {
	path = filepath.Join(m.root, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		m.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		m.Fatal(err)
	}
}

func (m *mock) remove(path string) {
	if err := os.RemoveAll(filepath.Join(m.root, path)); err != nil {
		m.Fatal(err)
	}
}

// A task is a thread as /proc shows it. Its times are in microseconds.
type task struct {
	pid, id, threads, run, wait, faults, exitCode int
	state, children, wchan                        string
}

func (m *mock) set(t task) {
	dir := fmt.Sprintf("proc/%d/task/%d/", t.pid, t.pid+t.id)
	fields := strings.Fields(strings.Repeat("7 ", 53))
	fields[3], fields[12], fields[20], fields[52] = t.state, fmt.Sprint(t.faults), fmt.Sprint(max(t.threads, 1)), fmt.Sprint(t.exitCode)
	m.write(dir+"stat", fmt.Sprintf("%d (a) R (b) %s\n", t.pid+t.id, strings.Join(fields[3:], " ")))
	m.write(dir+"schedstat", fmt.Sprintf("%d %d %d\n", 1000*t.run, 1000*t.wait, 1+t.run))
	m.write(dir+"children", t.children)
	m.write(dir+"wchan", t.wchan)
}

// next reads a tenth of a second later.
func (m *mock) next() source.Values {
	m.nowNs += 1e8
	values := source.Values{}
	m.Read(values)
	return values
}

// expect reads, and checks the signals that are named.
func (m *mock) expect(want source.Values) {
	m.Helper()
	got := m.next()
	maps.DeleteFunc(got, func(name string, _ uint64) bool { _, named := want[name]; return !named })
	if diff := cmp.Diff(want, got); diff != "" {
		m.Error(diff)
	}
}

func TestWithoutACommandThereIsOnlyThePressureThatTheKernelHas(t *testing.T) {
	m := newMock(t)
	m.write("proc/pressure/io", "some avg10=7.18 avg60=4.92 avg300=1.97 total=8534023\nfull avg10=5.91 avg60=3.97 avg300=1.35 total=5653576\n")
	if diff := cmp.Diff(source.Values{hostsignal.IOPressure: 8534023}, m.next()); diff != "" {
		t.Error(diff)
	}
}

func TestTotalsOutlastTheThreadsThatMadeThem(t *testing.T) {
	m := newMock(t)
	m.set(task{pid: command, state: "S", run: 10, wait: 1, children: fmt.Sprint(rank, " ")})
	m.set(task{pid: rank, state: "R", threads: 2, run: 200, wait: 20, faults: 3})
	m.set(task{pid: rank, id: 1, state: "S", threads: 2, run: 3000, wait: 300, faults: 40})
	m.Watch(command)
	m.next()
	m.expect(source.Values{hostsignal.Processes: 2, hostsignal.CPUTime: 3210, hostsignal.CPUWait: 321, hostsignal.MajorFaults: 43})

	m.remove(fmt.Sprintf("proc/%d/task/%d", rank, rank+1))
	m.set(task{pid: rank, state: "T", run: 250, wait: 20, faults: 3})
	m.expect(source.Values{hostsignal.Processes: 2, hostsignal.Stopped: 1, hostsignal.CPUTime: 3260, hostsignal.MajorFaults: 43})

	// An orphan stays a part of the job.
	m.remove(fmt.Sprint("proc/", command))
	m.expect(source.Values{hostsignal.Processes: 1, hostsignal.CPUTime: 3260})
	m.remove(fmt.Sprint("proc/", rank))
	m.expect(source.Values{hostsignal.Processes: 0, hostsignal.Stopped: 0, hostsignal.CPUTime: 3260})
	if len(m.events) > 0 {
		t.Errorf("no status was known, yet there are events: %v", m.events)
	}
}

func TestEveryThreadOfALargeJobGetsItsTurn(t *testing.T) {
	const threads = 200
	m := newMock(t)
	for id := range threads {
		m.set(task{pid: command, id: id, state: "S", threads: threads, run: 5})
	}
	m.Watch(command)
	for range threads/quietInRead + 2 {
		if m.next(); len(m.job.turn) > 1+quietInRead {
			t.Fatalf("a read looked at %d threads", len(m.job.turn))
		}
	}
	m.expect(source.Values{hostsignal.CPUTime: 5 * threads})
}

func TestOnlyAWaitForStorageIsIOWait(t *testing.T) {
	for wchan, want := range map[string]source.Values{
		"folio_wait_bit_common":  {hostsignal.IOWait: 200_000, hostsignal.Stopped: 0},
		"0":                      {hostsignal.IOWait: 200_000, hostsignal.Stopped: 0},
		"os_acquire_rwlock_read": {hostsignal.IOWait: 0, hostsignal.Stopped: 0},
		"__refrigerator":         {hostsignal.IOWait: 0, hostsignal.Stopped: 1},
	} {
		m := newMock(t)
		m.set(task{pid: command, state: "D", wchan: wchan})
		m.Watch(command)
		m.next()
		m.next()
		m.expect(want)
	}
}

func TestWhatTheKernelLacksIsAbsent(t *testing.T) {
	m := newMock(t)
	m.write("proc/self/schedstat", "0 0 0\n")
	m.set(task{pid: command, state: "S"})
	m.Watch(command)
	want := source.Values{hostsignal.Processes: 1, hostsignal.Stopped: 0, hostsignal.IOWait: 0, hostsignal.MajorFaults: 0}
	if diff := cmp.Diff(want, m.next()); diff != "" {
		t.Error(diff)
	}

	m = newMock(t)
	m.remove("proc/self/task")
	m.set(task{pid: command, state: "S"})
	if m.Watch(command); len(m.next()) > 0 {
		t.Error("a job whose descendants cannot be found has signals")
	}
}

func TestTheRankThatWasKilledIsTheFirstToFail(t *testing.T) {
	m := newMock(t)
	m.set(task{pid: command, state: "S", children: fmt.Sprint(rank, rank+1, rank+2, " ")})
	for i := range 3 {
		m.set(task{pid: rank + i, state: "S"})
	}
	m.Watch(command)
	m.next()
	m.set(task{pid: command, state: "S"})
	m.set(task{pid: rank, state: "Z", exitCode: 1 << 8})
	m.set(task{pid: rank + 1, state: "Z", exitCode: 9})
	m.expect(source.Values{hostsignal.Processes: 2})
	failedNs := m.nowNs
	m.set(task{pid: rank + 2, state: "Z", exitCode: 15})
	m.expect(source.Values{hostsignal.Processes: 1})
	want := []schema.Event{{TimeNs: failedNs, Kind: schema.ProcessFailed, Device: "host", Status: 137, Detail: "a) R (b (pid 5001001): exit status 137"}}
	if diff := cmp.Diff(want, m.events); diff != "" {
		t.Error(diff)
	}
}

func TestThrottlingIsThatOfTheCgroupWithTheQuota(t *testing.T) {
	for _, c := range []struct {
		mount, member, quotaFile, noQuota, quota, stat string
	}{
		{"/ %s rw - cgroup2 cgroup2 rw", "0::/job/task", "cpu.max", "max 100000", "50000 100000", "nr_throttled 4\nthrottled_usec %d\n"},
		{"/ %s rw - cgroup cgroup rw,cpu,cpuacct", "3:cpuset:/\n2:cpu,cpuacct:/job/task", "cpu.cfs_quota_us", "-1", "50000", "throttled_time %d000\n"},
		{"/docker/7 %s rw - cgroup cgroup rw,cpu", "2:cpu:/docker/7/job/task", "cpu.cfs_quota_us", "-1", "50000", "throttled_time %d000\n"},
	} {
		m := newMock(t)
		m.write("proc/self/mountinfo", "30 24 0:26 "+fmt.Sprintf(c.mount, m.root+"/cgroup")+"\n")
		m.write(fmt.Sprintf("proc/%d/cgroup", command), c.member+"\n")
		m.set(task{pid: command, state: "S"})
		for _, dir := range []string{"cgroup/job/", "cgroup/job/task/"} {
			m.write(dir+c.quotaFile, c.noQuota)
			m.write(dir+"cpu.stat", fmt.Sprintf(c.stat, 900))
		}
		m.Watch(command)
		m.expect(source.Values{hostsignal.CPUThrottled: 0})

		m.write("cgroup/job/"+c.quotaFile, c.quota)
		m.nowNs += findCgroupsEveryNs
		m.expect(source.Values{hostsignal.CPUThrottled: 0})
		m.write("cgroup/job/cpu.stat", fmt.Sprintf(c.stat, 1400))
		m.nowNs += findCgroupsEveryNs
		m.expect(source.Values{hostsignal.CPUThrottled: 500})
	}
}

func TestRanksWithCgroupsOfTheirOwnStallAtOnce(t *testing.T) {
	m := newMock(t)
	m.write("proc/self/mountinfo", "30 24 0:26 / "+m.root+"/cgroup rw - cgroup2 cgroup2 rw\n")
	stall := func(pid, total int) {
		m.write(fmt.Sprintf("cgroup/%d/memory.pressure", pid), fmt.Sprintf("some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n", total))
	}
	for _, pid := range []int{command, rank} {
		m.write(fmt.Sprintf("proc/%d/cgroup", pid), fmt.Sprintf("0::/%d\n", pid))
		m.set(task{pid: pid, state: "S"})
		stall(pid, 1000)
		m.Watch(pid)
	}
	m.next()
	stall(command, 1070)
	stall(rank, 1050)
	got := m.next()
	if _, has := got[hostsignal.CPUThrottled]; has || got[hostsignal.CgroupMemoryPressure] != 70 {
		t.Errorf("got %v, want a memory pressure of 70, and no throttling without a cpu controller", got)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("1 (a) Z 1 1 1 0 -1 4 1 0 0 0 0 0 0 0 20 0 1 0 9"))
	f.Add([]byte("some avg10=0.00 total=12\nthrottled_time 5"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, ok := parseStatus(text); ok && !strings.Contains(string(text), "("+string(s.name)+")") {
			t.Errorf("the name %q is not in %q", s.name, text)
		}
		if s, ok := parseSchedule(text); !ok && s != (schedule{}) {
			t.Errorf("%q gave %v", text, s)
		}
		if total, ok := pressure(text); ok && !strings.Contains(string(text), fmt.Sprint(total)) {
			t.Errorf("%d is not in %q", total, text)
		}
	})
}
