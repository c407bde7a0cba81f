package recorder

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/recorder/internal/uverbs"
)

const (
	slingshotDriverID = 22
	lastCassiniItem   = 1922
	// Cassini 1 lacks this item.
	lackingItem = 429
)

// slingshot mocks a uverbs file of the Slingshot driver, from its documented
// answers. Item i has the value i times the microseconds of its time.
type slingshot struct {
	// refusal is the answer to every read, if it is set.
	refusal    error
	hasContext bool
}

const slingshotHandle = 7

// A mockAttribute is the 16 bytes of one attribute.
type mockAttribute []byte

func (a mockAttribute) length() int  { return int(binary.NativeEndian.Uint16(a[2:])) }
func (a mockAttribute) data() uint64 { return binary.NativeEndian.Uint64(a[8:]) }
func (a mockAttribute) pointee() []uint64 {
	return unsafe.Slice(*(**uint64)(unsafe.Pointer(&a[8])), a.length()/8)
}

func attributeOf(request []byte, id uint16) mockAttribute {
	for rest := request[24:]; len(rest) > 0; rest = rest[16:] {
		if binary.NativeEndian.Uint16(rest) == id {
			return rest[:16]
		}
	}
	return nil
}

func (m *slingshot) Ioctl(request []byte) error {
	field := func(offset int) int { return int(binary.NativeEndian.Uint16(request[offset:])) }
	if field(0) != len(request) || field(0) != 24+16*field(6) || field(16) != slingshotDriverID {
		return unix.EINVAL
	}
	switch call := [2]int{field(2), field(4)}; {
	case call == [2]int{0, 3}:
		in, out := attributeOf(request, 0x1000), attributeOf(request, 0x1001)
		if m.hasContext || in == nil || in.length() != 8 || in.data() != 0 || out == nil || out.length() != 24 {
			return unix.EINVAL
		}
		m.hasContext = true
		clear(out.pointee())
	case !m.hasContext:
		return unix.EINVAL
	case call == [2]int{15, 0}:
		binary.NativeEndian.PutUint64(attributeOf(request, 0)[8:], slingshotHandle)
	case call == [2]int{15, 2}:
		return m.read(request)
	default:
		return unix.EPROTONOSUPPORT
	}
	return nil
}

func (m *slingshot) read(request []byte) error {
	values, list, times := attributeOf(request, 1), attributeOf(request, 3), attributeOf(request, 4)
	switch {
	case attributeOf(request, 0).data() != slingshotHandle:
		return unix.ENOENT
	case list.length() != values.length() || times.length() != values.length():
		return unix.EINVAL
	case m.refusal != nil:
		return m.refusal
	}
	items := []uint64{list.data()}
	if list.length() > 8 {
		items = list.pointee()
	}
	if slices.Min(items) < 1 || slices.Max(items) > lastCassiniItem {
		return unix.EINVAL
	}
	for i, item := range items {
		now := uint64(time.Now().UnixNano())
		if item == lackingItem {
			now = 0
		}
		values.pointee()[i], times.pointee()[i] = item*(now/1000%1e10), now
	}
	return nil
}

func (*slingshot) Close() error { return nil }

// onSlingshot is the sources of a machine with one such NIC.
func onSlingshot(refusal error) []registration {
	var openFile uverbs.Opener = func(source.Port) (uverbs.File, uint32, error) {
		return &slingshot{refusal: refusal}, slingshotDriverID, nil
	}
	return []registration{
		{name: "uverbs", rdma: true, make: func(o *source.Options, c *Config) (source.Source, error) {
			return uverbs.New(o, openFile, c.Items, false)
		}},
		newFake("cxi").as("netlink"),
	}
}

func TestSlingshotByName(t *testing.T) {
	// The numbers are those of HPE's cassini-telemetry-items.h.
	for glob, want := range map[string]map[string]uint64{
		"hni_tx_paused_[01]":   {"hni_tx_paused_0": 643, "hni_tx_paused_1": 644},
		"hni_sts_rx_ok_octets": {"hni_sts_rx_ok_octets": 617},
		"tx_bytes":             {"tx_bytes": 623},
	} {
		tr := openTrial(t, Config{Counters: []string{glob}}, onSlingshot(nil)...)
		tr.during(func() { tr.awaitReads("nic0/1", 5) })
		if len(tr.rows) != len(want) {
			t.Errorf("%s records %q", glob, slices.Collect(maps.Keys(tr.rows)))
		}
		for counter, item := range want {
			if series := tr.series["nic0/1 "+counter]; series == nil || !series.DriverTime || series.Source != "uverbs" {
				t.Fatalf("%s has the facts %+v", counter, series)
			}
			// The value gives away the driver's time, which must be the stored one.
			for _, r := range tr.rows["nic0/1 "+counter] {
				if r.value != item*uint64(r.timeNs/1000%1e10) || r.readNs != 0 {
					t.Errorf("%s has %+v", counter, r)
				}
			}
		}
	}
}

func TestSlingshotSelections(t *testing.T) {
	// The default is a few dozen. Everything is all items but one, and the portable counters.
	for selection, want := range map[string]int{"": 45, "*": lastCassiniItem - 1 + 4} {
		tr := openTrial(t, Config{Counters: strings.Fields(selection), Interval: time.Hour}, onSlingshot(nil)...)
		if tr.during(func() {}); len(tr.rows) < want || selection == "*" && len(tr.rows) != want || len(tr.streams) != 1 {
			t.Errorf("%q gives %d series in %d streams, want %d in one", selection, len(tr.rows), len(tr.streams), want)
		}
	}
}

func TestSlingshotRefusals(t *testing.T) {
	for words, c := range map[string]struct {
		items   string
		refusal error
	}{
		"has no item 1923":       {"1900-1930", nil},
		"has no item 0":          {"0-3", nil},
		"virtual function":       {"", unix.EOPNOTSUPP},
		"lacks read_counters_ex": {"", unix.EPROTONOSUPPORT},
		unix.EIO.Error():         {"", unix.EIO},
	} {
		if _, err := open(Config{Items: c.items}, onSlingshot(c.refusal)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestUverbsReadDoesNotAllocate(t *testing.T) {
	s, _ := onSlingshot(nil)[0].make(new(source.Options), &Config{Items: "1-64"})
	port := source.Port{Number: 1}
	port.Driver = "cxi"
	offer, _ := s.Offer(port)
	r, err := offer.Open(offer.Counters)
	if err != nil {
		t.Fatal(err)
	}
	sample := source.NewSample(64, offer.Timing)
	if n := testing.AllocsPerRun(100, func() { err = r.Read(sample) }); n != 0 || err != nil {
		t.Errorf("%v allocations for a sample: %v", n, err)
	}
}
