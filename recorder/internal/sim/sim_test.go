package sim

import (
	"testing"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

func TestReadDoesNotAllocate(t *testing.T) {
	s, _ := New(&source.Options{Clock: clock.New()}, Config{Counters: 100})
	ports, _ := s.Find()
	offer, _ := s.Offer(ports[0])
	r, _ := offer.Open(offer.Counters)
	sample := source.NewSample(100, offer.Timing)
	if n := testing.AllocsPerRun(100, func() { _ = r.Read(sample) }); n != 0 {
		t.Errorf("%v allocations for a sample", n)
	}
}
