package sampler

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

func (p *Pool) threads() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.workers)
}

func awaitMoreReads(t *testing.T, s *Sampler, n int64) {
	t.Helper()
	before, _ := s.Counts()
	await(t, s, func(c schema.Counts) bool { return c.Reads >= before.Reads+n })
}

func TestThreadsFollowTheReadTimes(t *testing.T) {
	for _, c := range []struct {
		streams  int
		readTime time.Duration
		waits    bool
		threads  int
	}{{100, time.Second, true, 1}, {8, 10 * time.Minute, true, 8}, {100, 10 * time.Minute, true, MostWorkers}, {8, 10 * time.Minute, false, 2}} {
		pool := newPool(t, Pacing{})
		for i := range c.streams {
			add(t, pool, Config{Interval: time.Hour, ReadTime: c.readTime, CPUTime: c.readTime, Waits: c.waits, NIC: fmt.Sprint(i), Reader: readFunc(succeed)})
		}
		if got := pool.threads(); got != c.threads {
			t.Errorf("%d reads of %v an hour take %d threads, want %d", c.streams, c.readTime, got, c.threads)
		}
	}
}

func TestStuckReadsHoldUpNoOtherDevice(t *testing.T) {
	pool, free := newPool(t, Pacing{}), make(chan bool)
	defer close(free)
	var hang atomic.Bool
	var hung atomic.Int64
	for i := range 6 { // two streams on each of three devices
		add(t, pool, Config{Interval: 10 * time.Millisecond, NIC: fmt.Sprint(i / 2), Reader: readFunc(func(*source.Sample) error {
			if hang.Load() {
				hung.Add(1)
				<-free
			}
			return nil
		})})
	}
	healthy := add(t, pool, Config{Interval: 10 * time.Millisecond, NIC: "healthy", Reader: readFunc(succeed)})
	hang.Store(true)
	await(t, healthy, func(schema.Counts) bool { return hung.Load() == 6 })
	awaitMoreReads(t, healthy, 5)
	if finish(t, healthy, time.Minute); !healthy.Exited() {
		t.Error("the healthy device had no last read")
	}
}

func TestEveryDeadlineCountsAcrossChangesOfPace(t *testing.T) {
	const fast, slow = time.Millisecond, 20 * time.Millisecond
	s := start(t, Config{Interval: fast, Delay: 0.25, Reader: readFunc(succeed)})
	for _, interval := range []time.Duration{fast, slow, fast, time.Hour, slow} {
		if s.SetInterval(interval); interval < time.Hour {
			awaitMoreReads(t, s, 4) // await checks that the counts add up
		}
	}
	finish(t, s, time.Minute)
	seen := map[time.Duration]bool{}
	for i := 1; i < s.Ring.Len()-1; i++ {
		slot := s.Ring.Peek(i)
		tick, interval := time.Duration(slot[TickWord]), time.Duration(slot[IntervalWord])
		late := time.Duration(slot[StartWord]) - tick
		// The first read at a new pace may carry the interval before it.
		if settled := slot[IntervalWord] == s.Ring.Peek(i + 1)[IntervalWord]; settled && interval < time.Hour && (tick%interval != 0 || late < interval/4) {
			t.Errorf("read %d, at an interval of %v, started %v after the tick %d", i, interval, late, tick)
		}
		seen[interval] = true
	}
	if !seen[fast] || !seen[slow] {
		t.Errorf("the intervals were %v", seen)
	}
}

func TestTheOldWorkerWakesTheNewOneAfterAChangeOfPace(t *testing.T) {
	pool := newPool(t, Pacing{})
	s := still(succeed, source.PerRead, 8)
	old, next := &worker{pool: pool, thread: thread{checkInNs: never}}, &worker{pool: pool}
	s.SetInterval(time.Millisecond)
	next.assign([]*Sampler{s})
	rung := next.bell.count()
	if old.serveAll([]*Sampler{s}, pool.clock.Now()); s.asked.Load() || next.bell.count() == rung {
		t.Error("the new worker was not told of the new pace")
	}
}

func TestReadTimeIgnoresAStallAndSharesAnOverlap(t *testing.T) {
	var s Sampler
	s.meter.expect(50 * time.Microsecond)
	var now int64
	feed := func(span, took time.Duration, atOnce int32) {
		for end := now + int64(span); now < end; now += int64(max(took, time.Millisecond)) {
			s.meter.add(int64(took), atOnce, now+int64(took))
		}
	}
	feed(time.Second, 50*time.Microsecond, 1)
	feed(5*time.Second, 5*time.Second, 1)
	if whole, _ := s.ReadTime(); whole != 50*time.Microsecond {
		t.Errorf("after one stall, a read takes %v", whole)
	}
	feed(1500*time.Millisecond, 2*time.Millisecond, 2)
	if whole, own := s.ReadTime(); whole != 2*time.Millisecond || own != time.Millisecond {
		t.Errorf("two reads at once, of 2ms, take %v and %v", whole, own)
	}
	for range 200 { // every other read waits long for a CPU
		feed(time.Millisecond, time.Millisecond, 1)
		feed(time.Millisecond, 9*time.Millisecond, 1)
	}
	if whole, own := s.ReadTime(); whole < 4*time.Millisecond || own != time.Millisecond {
		t.Errorf("reads of 1ms and 9ms take %v and %v", whole, own)
	}
}

// BenchmarkYield compares the ways to pass through the Go scheduler. Asleep,
// look at the process's CPU time for a millisecond: Gosched wakes another thread.
// Spinning, look at the deadlines missed: with no yield, the thread is preempted.
func BenchmarkYield(b *testing.B) {
	for _, way := range []struct {
		name  string
		yield func()
	}{{"goyield", goyield}, {"Gosched", runtime.Gosched}, {"none", func() {}}} {
		yield = way.yield
		b.Run("1kHz/"+way.name, func(b *testing.B) { sampleFor(b, time.Millisecond, Pacing{}) })
		b.Run("200kHz-spin/"+way.name, func(b *testing.B) { sampleFor(b, 5*time.Microsecond, Pacing{Spin: true}) })
	}
	yield = goyield
}

func sampleFor(b *testing.B, interval time.Duration, pacing Pacing) {
	cpuNs := func() int64 {
		var used unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
		return used.Nano()
	}
	s := add(b, newPool(b, pacing), Config{Interval: interval, Reader: readFunc(succeed)})
	before := cpuNs()
	time.Sleep(time.Duration(b.N) * time.Millisecond)
	b.ReportMetric(float64(cpuNs()-before)/float64(b.N), "cpu-ns/op")
	s.Stop()
	s.Finish(time.Now().Add(time.Second))
	counts, _ := s.Counts()
	b.ReportMetric(100*float64(counts.Missed)/float64(counts.Deadlines), "%missed")
}
