package sampler

import (
	"cmp"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/ring"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

type readFunc func(*source.Sample) error

func (f readFunc) Read(s *source.Sample) error { return f(s) }
func (readFunc) Close() error                  { return nil }

func succeed(*source.Sample) error { return nil }

func newPool(t testing.TB, pacing Pacing) *Pool {
	pool := NewPool(clock.New(), pacing, 2)
	t.Cleanup(pool.Close)
	return pool
}

func add(t testing.TB, pool *Pool, config Config) *Sampler {
	config.Counters, config.Shortest = 1, cmp.Or(config.Shortest, config.Interval)
	s, err := pool.Add(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Release)
	t.Cleanup(s.Stop)
	pool.Start()
	return s
}

func start(t *testing.T, config Config) *Sampler { return add(t, newPool(t, Pacing{}), config) }

func await(t *testing.T, s *Sampler, holds func(schema.Counts) bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		c, _ := s.Counts()
		if c.Deadlines != c.Reads+c.Missed+c.Dropped+c.Failed || time.Now().After(limit) {
			t.Fatalf("the counts are %+v", c)
		}
		if holds(c) {
			return
		}
	}
}

func finish(t *testing.T, s *Sampler, patience time.Duration) (final schema.Counts) {
	t.Helper()
	s.Stop()
	s.Finish(time.Now().Add(patience))
	await(t, s, func(c schema.Counts) bool { final = c; return true })
	return final
}

func TestReadsLieOnTheGridBetweenAFirstAndALast(t *testing.T) {
	const interval = 3 * time.Millisecond
	for _, spin := range []bool{false, true} {
		calls := 0
		s := add(t, newPool(t, Pacing{Spin: spin}), Config{Interval: interval, Reader: readFunc(func(*source.Sample) error {
			if calls++; calls == 5 {
				time.Sleep(4 * interval)
			}
			return nil
		})})
		await(t, s, func(c schema.Counts) bool { return c.Reads > 20 })
		counts := finish(t, s, time.Minute)

		n := s.Ring.Len()
		at := func(i, word int) time.Duration { return time.Duration(s.Ring.Peek(i)[word]) }
		for i := 1; i < n-1; i++ {
			if late := at(i, StartWord) - at(i, TickWord); at(i, TickWord)%interval != 0 || late < 0 || late >= interval || at(i, TickWord) <= at(i-1, TickWord) {
				t.Errorf("read %d has the deadline %d, and started %v after it", i, at(i, TickWord), late)
			}
		}
		deadlines := 2 + int64(at(n-1, StartWord)/interval-at(0, StartWord)/interval)
		if counts.Reads != int64(n) || counts.Deadlines != deadlines || counts.Missed < 3 {
			t.Errorf("the counts are %+v for %d reads and %d deadlines", counts, n, deadlines)
		}
	}
}

func TestStopEndsALongSleep(t *testing.T) {
	s := start(t, Config{Interval: 24 * time.Hour, Reader: readFunc(succeed)})
	<-s.Started()
	time.Sleep(10 * time.Millisecond)
	if counts := finish(t, s, time.Minute); counts.Reads < 2 {
		t.Errorf("there was no last read: %+v", counts)
	}
}

// still returns a sampler that the test drives by hand.
func still(read readFunc, timing source.Timing, slots int) *Sampler {
	layout := source.NewLayout(1, timing, headerWords)
	s := &Sampler{
		Ring: ring.New(make([]uint64, slots*layout.End), layout.End), Layout: layout,
		config: Config{Reader: read, Timing: timing}, clock: clock.New(), nic: new(nic),
	}
	s.spare = make([]uint64, layout.End)
	s.setGrid(int64(10*time.Microsecond), s.clock.Now())
	return s
}

var testThread thread

func (s *Sampler) step() {
	for s.clock.Now() < s.due() {
		runtime.Gosched()
	}
	s.serve(&testThread, s.clock.Now())
}

func TestFullRingDropsTheNewRead(t *testing.T) {
	var calls uint64
	l := still(func(s *source.Sample) error { calls++; s.Values[0] = calls; return nil }, source.PerRead, 3)
	for range 5 {
		l.step()
	}
	if counts, _ := l.Counts(); counts.Reads != 3 || counts.Dropped != 2 || l.Ring.Peek(2)[l.Layout.Values] != 3 {
		t.Errorf("the counts are %+v, and the newest slot is %v", counts, l.Ring.Peek(2))
	}
}

func TestASampleDoesNotAllocate(t *testing.T) {
	for _, err := range []error{nil, unix.EIO} {
		l := still(func(*source.Sample) error { return err }, source.ByDriver, 20)
		if n := testing.AllocsPerRun(40, l.step); n != 0 {
			t.Errorf("%v allocations for a read that gives %v", n, err)
		}
	}
}

func TestReadAcrossAClockStepIsRepeated(t *testing.T) {
	var ahead time.Duration
	l := still(func(s *source.Sample) error {
		s.Times[0] = time.Now().Add(ahead).UnixNano()
		ahead = time.Hour
		return nil
	}, source.ByDriver, 1)
	l.clock = clock.Following(func() int64 { return time.Now().Add(ahead).UnixNano() })
	l.step()
	slot := l.Ring.Peek(0)
	if off := time.Duration(slot[l.Layout.Times] - slot[StepWord] - slot[StartWord]); off.Abs() > time.Minute {
		t.Errorf("the driver's time lands %v from its read", off)
	}
}

func TestFailingReadsAreHeldBackAndResume(t *testing.T) {
	var calls atomic.Int64
	s := start(t, Config{Interval: 100 * time.Microsecond, Reader: readFunc(func(*source.Sample) error {
		if calls.Add(1) <= 60 {
			return unix.EIO
		}
		return nil
	})})
	await(t, s, func(c schema.Counts) bool { return c.Reads > 0 })
	if counts := finish(t, s, time.Minute); counts.Failed < 120 {
		t.Errorf("60 errors held back few reads: %+v", counts)
	}
	if outage, _ := s.Outage(); !errors.Is(outage.Err, unix.EIO) || outage.EndNs <= outage.StartNs {
		t.Errorf("the outage is %+v", outage)
	}
	if _, again := s.Outage(); again {
		t.Error("an outage that has ended was told twice")
	}
}

func TestStuckReadIsLeftBehind(t *testing.T) {
	stuck, free := make(chan bool), make(chan bool)
	calls := 0
	s := start(t, Config{Interval: time.Millisecond, Reader: readFunc(func(*source.Sample) error {
		if calls++; calls == 3 {
			stuck <- true
			<-free
		}
		return nil
	})})
	<-stuck
	counts := finish(t, s, 20*time.Millisecond)
	close(free)
	<-s.done
	if after, _ := s.Counts(); counts.Reads != 2 || counts.Missed < 20 || after != counts {
		t.Errorf("the final counts are %+v, and later %+v", counts, after)
	}
}
