//go:build linux

package netlink

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// replay is a query whose reply the test sets.
type replay struct {
	reply []byte
	err   error
}

func (r *replay) Ask() ([]byte, error) { return r.reply, r.err }
func (*replay) Close() error           { return nil }

// statistics encodes a reply, of a per-QP set if it has a pid, in which each
// counter's value is base plus its name's first letter.
func statistics(base uint64, pid uint32, qps []uint32, names ...string) []byte {
	reply := address{0, 1}.request()
	if pid != 0 {
		reply.Uint32(attrPID, pid)
		reply.Nested(attrQPList, func(nest *netlink.AttributeEncoder) error {
			for _, qp := range qps {
				nest.Nested(attrQP, func(e *netlink.AttributeEncoder) error { e.Uint32(attrQPNumber, qp); return nil })
			}
			return nil
		})
	}
	reply.Nested(attrCounters, func(nest *netlink.AttributeEncoder) error {
		for _, name := range names {
			nest.Nested(attrCounter, func(e *netlink.AttributeEncoder) error {
				e.String(attrCounterName, name)
				e.Uint64(attrCounterValue, base+uint64(name[0]))
				return nil
			})
		}
		return nil
	})
	return encode(reply)
}

func read(r *reader) string {
	sample := source.NewSample(len(r.offsets), source.PerRead)
	if err := r.Read(sample); err != nil {
		return err.Error()
	}
	values := make([]any, len(sample.Values))
	for i, value := range sample.Values {
		if sample.Has(i) {
			values[i] = value
		}
	}
	return fmt.Sprint(values)
}

func TestValuesFollowTheirNames(t *testing.T) {
	query := new(replay)
	r := newReader(query, "mlx5", []string{"c", "b"}, nil)
	for _, step := range []struct {
		reply []byte
		want  string
	}{
		{statistics(0, 0, nil, "a", "b"), "[<nil> 98]"},
		{statistics(100, 0, nil, "a", "b"), "[<nil> 198]"},
		{statistics(200, 0, nil, "a", "c"), "[299 <nil>]"},
		{statistics(300, 0, nil, "a", "b", "c"), "[399 398]"},
		{nil, nlsock.ErrMalformed.Error()},
	} {
		if query.reply = step.reply; read(r) != step.want {
			t.Errorf("got %s, want %s", read(r), step.want)
		}
	}
}

func TestAReusedSetNumberIsAnotherSet(t *testing.T) {
	gone := source.ErrGone.Error()
	for name, c := range map[string]struct {
		next replay
		want string
	}{
		"a QP joins":      {replay{reply: statistics(1, 7, []uint32{16, 17}, "a")}, "[98]"},
		"another process": {replay{reply: statistics(1, 8, []uint32{17}, "a")}, gone},
		"other QPs":       {replay{reply: statistics(1, 7, []uint32{18}, "a")}, gone},
		"no such set":     {replay{err: unix.ENOENT}, gone},
		"a driver error":  {replay{err: unix.EINVAL}, unix.EINVAL.Error()},
	} {
		if got := read(newReader(&c.next, "", []string{"a"}, statistics(0, 7, []uint32{17}, "a"))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// The socket's share of a read is tested with netdev, which needs no RDMA.
func TestReadDoesNotAllocate(t *testing.T) {
	replies := [][]byte{statistics(0, 7, []uint32{17}, "a", "b"), statistics(0, 7, []uint32{16, 17}, "a", "c")}
	query := new(replay)
	r, sample := newReader(query, "", []string{"a", "b"}, replies[0]), source.NewSample(2, source.PerRead)
	n := testing.AllocsPerRun(100, func() {
		for _, i := range [...]int{0, 0, 1} {
			if query.reply = replies[i]; r.Read(sample) != nil {
				t.Error("a read failed")
			}
		}
	})
	if n != 0 {
		t.Errorf("%v allocations for three samples", n)
	}
}

// fakeKernel is the kernel as a function from request to reply.
type fakeKernel func(command uint16, request nlsock.Attributes) ([]byte, error)

func (k fakeKernel) ask(command uint16, _ netlink.HeaderFlags, request []byte) ([]nlsock.Attributes, error) {
	reply, err := k(command, request)
	return []nlsock.Attributes{reply}, err
}

func (k fakeKernel) prepare(command uint16, request []byte) (nlsock.Query, error) {
	reply, err := k(command, request)
	return &replay{reply, err}, nil
}

func (k fakeKernel) dial() (socket, error) { return &fakeSocket{kernel: k}, nil }

// A fakeSocket's dump repeats the kernel's reply three times.
type fakeSocket struct {
	kernel fakeKernel
	left   int
}

func (s *fakeSocket) Ask(request []byte) ([]byte, error) {
	payload, _ := nlsock.Payload(request)
	return s.kernel(cmdStatGet, payload)
}

func (s *fakeSocket) Dump([]byte) error { s.left = 3; return nil }
func (*fakeSocket) Close() error        { return nil }

func (s *fakeSocket) Next() ([]byte, error) {
	if s.left--; s.left < 0 {
		return nil, io.EOF
	}
	return s.kernel(cmdStatGet, nil)
}

func sourceOf(k fakeKernel, enable ...string) *Source {
	s, _ := New(&source.Options{Warn: func(string, ...any) {}}, enable, nil)
	s.kernel = k
	return s
}

var onePort = source.Port{Class: source.RDMA, Number: 1, HasIndex: true}

func TestKernelWithoutStatusRequests(t *testing.T) {
	s := sourceOf(func(command uint16, _ nlsock.Attributes) ([]byte, error) {
		if command != cmdStatGet {
			return nil, unix.EINVAL
		}
		return statistics(0, 0, nil, "rx_write_requests"), nil
	})
	port := onePort
	s.Describe(&port)
	if offer, err := s.Offer(port); err != nil || len(offer.Counters) != 1 || offer.Counters[0].Bits != 32 {
		t.Errorf("the driver is %q, and the offer %+v: %v", port.Driver, offer.Counters, err)
	}
}

func TestRestoreKeepsWhatOthersSwitchedOn(t *testing.T) {
	t.Run("by the source", func(t *testing.T) {
		testRestore(t, func(s *Source, note *string) error {
			err := s.Restore()
			if *note != "" {
				t.Errorf("the note %s still stands", *note)
			}
			return err
		})
	})
	t.Run("from its note", func(t *testing.T) {
		testRestore(t, func(s *Source, note *string) error { return sourceOf(s.kernel.(fakeKernel)).SwitchOff(*note) })
	})
}

func testRestore(t *testing.T, restore func(s *Source, note *string) error) {
	on, note := []uint32{0}, ""
	s := sourceOf(func(command uint16, request nlsock.Attributes) ([]byte, error) {
		if command == cmdStatSet {
			on = nil
			for index := range request.Get(attrCounters).Each(attrCounterIndex) {
				on = append(on, binary.NativeEndian.Uint32(index))
			}
		}
		reply := netlink.NewAttributeEncoder()
		reply.Nested(attrCounters, func(nest *netlink.AttributeEncoder) error {
			for i := range uint32(3) {
				nest.Nested(attrCounter, func(e *netlink.AttributeEncoder) error {
					e.String(attrCounterName, fmt.Sprint("cc", i))
					e.Uint32(attrCounterIndex, i)
					e.Uint8(attrCounterDynamic, map[bool]uint8{true: 1}[slices.Contains(on, i)])
					return nil
				})
			}
			return nil
		})
		return encode(reply), nil
	}, "cc0", "cc1")
	s.Switched = func(latest string) { note = latest }
	if err := s.SwitchOn([]source.Port{onePort}); err != nil || !slices.Equal(on, []uint32{0, 1}) {
		t.Fatalf("%v are on: %v", on, err)
	}
	on = append(on, 2)
	if err := restore(s, &note); err != nil || !slices.Equal(on, []uint32{0, 2}) {
		t.Errorf("%v are left on: %v", on, err)
	}
}

// FuzzReplies gives every parser any reply, and holds a reader that has seen an
// earlier reply to the answer of one that has not.
func FuzzReplies(f *testing.F) {
	f.Add(statistics(0, 0, nil, "a", "b"), statistics(9, 0, nil, "b", "a"))
	f.Add(statistics(0, 7, []uint32{1}, "a"), statistics(9, 7, []uint32{1, 2}, "a"))
	f.Add([]byte("\x14\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xea\xff\xff\xff"), []byte{})
	f.Fuzz(func(t *testing.T, earlier, reply []byte) {
		if payload, err := nlsock.Payload(earlier); err == nil && !bytes.Contains(earlier, payload) || errors.Is(err, unix.Errno(0)) {
			t.Errorf("the payload is %q: %v", payload, err)
		}
		if payload, rest, err := nlsock.NextInDump(earlier); err == nil && len(payload)+len(rest) >= len(earlier) {
			t.Errorf("a dump's message of %d bytes leaves %d", len(earlier), len(rest))
		}
		query, names := &replay{reply: earlier}, []string{"a", "b"}
		used := newReader(query, "", names, nil)
		read(used)
		query.reply = reply
		if got, want := read(used), read(newReader(query, "", names, nil)); got != want {
			t.Errorf("after another reply it reads %s, and afresh %s", got, want)
		}
		read(newReader(query, "", names, earlier))

		s := sourceOf(func(uint16, nlsock.Attributes) ([]byte, error) { return reply, nil })
		s.switched[address{0, 1}] = &switches{watchSets: true}
		ports, _ := s.Find()
		for _, port := range ports[:min(len(ports), 3)] {
			s.Describe(&port)
			_, _ = s.Offer(port)
		}
	})
}
