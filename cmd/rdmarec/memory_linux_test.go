package main

import (
	"context"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/query"
)

func TestSelectionMustFitTheAddressSpace(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	c, err := query.Open(t.Context(), fleettest.Fleet{Hosts: 5, Ports: 2}.Write(t))
	if err != nil {
		t.Fatal(err)
	}
	f := readFlags{memory: memoryUse{bytesPerSeries: 100 << 20}}
	const want = "60 series need about 5.86 GiB more memory, and ulimit -v leaves 1.00 GiB"
	if err := f.fitInto(c, 1<<30); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
	if f.names.Counters = []string{"tx_bytes"}; f.fitInto(c, 1<<30) != nil {
		t.Error("a tenth of a GiB for each of 10 series does not fit")
	}
	f.memory, f.names.Counters = memoryUses["diagnose"], []string{"symbol_error"}
	if err := f.fitInto(c, 1<<20); err == nil || !strings.HasPrefix(err.Error(), "the steps of 10 ports need about 1.25 MiB") {
		t.Errorf("one counter is selected, and the steps take no memory: %v", err)
	}
}

func TestReadingEndsBeforeTheAddressSpaceDoes(t *testing.T) {
	var left atomic.Int64
	watch := func() context.Context {
		ctx, stop := cancelOnLowMemory(t.Context(), func() (int64, bool) { return left.Load(), true })
		t.Cleanup(stop)
		return ctx
	}
	left.Store(1 << 30)
	ctx := watch()
	if ctx.Err() != nil {
		t.Fatalf("a GiB is left: %v", context.Cause(ctx))
	}
	left.Store(60 << 20)
	if watch().Err() == nil {
		t.Error("reading starts without room for the heap to grow")
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Minute):
		t.Fatal("reading goes on without room for the heap to grow")
	}
	if err := context.Cause(ctx); !strings.HasPrefix(err.Error(), "ulimit -v leaves only 60.0 MiB") {
		t.Errorf("the cause is: %v", err)
	}
}

func TestAddressSpaceLeft(t *testing.T) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil || limit.Cur != unix.RLIM_INFINITY {
		t.Skip("the tests run under ulimit -v")
	}
	if _, limited := addressSpaceLeft(); limited {
		t.Error("there is a limit")
	}
	const plenty = 1 << 50
	if err := unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: plenty, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_AS, &limit) }()
	if left, limited := addressSpaceLeft(); !limited || left > plenty-(100<<20) || left < plenty/2 {
		t.Errorf("%d bytes are left of %d (%v)", left, int64(plenty), limited)
	}
}
