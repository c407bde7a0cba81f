//go:build linux

package netdev

import (
	"net"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

func TestLoopbackCountsWithoutAllocating(t *testing.T) {
	s := New(&source.Options{SysfsRoot: "/sys"})
	ports, err := s.Find()
	lo := slices.IndexFunc(ports, func(p source.Port) bool { return p.Device == "lo" })
	if err != nil || lo < 0 {
		t.Fatalf("found %v: %v", ports, err)
	}
	offer, _ := s.Offer(ports[lo])
	r, err := offer.Open(slices.DeleteFunc(offer.Counters, func(c source.Counter) bool { return c.Counter != "net.tx_bytes" }))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	sample := source.NewSample(1, offer.Timing)
	if n := testing.AllocsPerRun(100, func() { err = r.Read(sample) }); n != 0 || err != nil {
		t.Errorf("%v allocations for a sample: %v", n, err)
	}

	before := sample.Values[0]
	conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	sent, _ := conn.WriteTo(make([]byte, 50_000), conn.LocalAddr())
	if err := r.Read(sample); err != nil || sent == 0 || sample.Values[0]-before < uint64(sent) {
		t.Errorf("%d bytes raised net.tx_bytes by %d: %v", sent, sample.Values[0]-before, err)
	}
}
