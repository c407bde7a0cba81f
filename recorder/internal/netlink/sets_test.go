//go:build linux

package netlink

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/nlsock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A setKernel has per-QP sets, and the limits of Linux on the size of a reply.
// It is its own socket.
type setKernel struct {
	fakeKernel
	// sets holds each set's attributes, in the order of their numbers.
	sets []nlsock.Attributes
	// position and room are those of the dump's next message.
	position, room int
	// skip makes the next dump leave out its first set.
	skip    bool
	message []byte
}

// put adds or replaces the set with that number, whose pid is 100 more.
func (k *setKernel) put(id, qps uint32, base uint64, names ...string) {
	numbers := make([]uint32, qps)
	for i := range numbers {
		numbers[i] = id<<16 + uint32(i)
	}
	header := netlink.NewAttributeEncoder()
	header.Uint32(attrSetID, id)
	k.remove(id)
	k.sets = append(k.sets, append(encode(header), statistics(base, 100+id, numbers, names...)...))
	slices.SortFunc(k.sets, func(a, b nlsock.Attributes) int { return int(a.Uint(attrSetID) - b.Uint(attrSetID)) })
}

func (k *setKernel) remove(id uint32) {
	k.sets = slices.DeleteFunc(k.sets, func(set nlsock.Attributes) bool { return set.Uint(attrSetID) == uint64(id) })
}

func (k *setKernel) dial() (socket, error) { return k, nil }
func (*setKernel) Close() error            { return nil }

func (k *setKernel) Ask(request []byte) ([]byte, error) {
	payload, _ := nlsock.Payload(request)
	for _, set := range k.sets {
		if set.Uint(attrSetID) != nlsock.Attributes(payload).Uint(attrSetID) {
			continue
		}
		if len(set) > 3700 {
			return nil, unix.EMSGSIZE
		}
		return set, nil
	}
	return nil, unix.ENOENT
}

func (k *setKernel) Dump([]byte) error {
	k.position, k.room = 0, 3700
	if k.skip {
		k.position, k.skip = 1, false
	}
	return nil
}

func (k *setKernel) Next() ([]byte, error) {
	if k.position >= len(k.sets) {
		return nil, io.EOF
	}
	k.message = append(k.message[:0], 0, 0, attrSets, 0)
	for ; k.position < len(k.sets) && len(k.message)+len(k.sets[k.position]) < k.room; k.position++ {
		length := 4 + len(k.sets[k.position])
		k.message = append(append(k.message, byte(length), byte(length>>8), attrSet, 0), k.sets[k.position]...)
	}
	k.message[0], k.message[1], k.room = byte(len(k.message)), byte(len(k.message)>>8), 32000
	return k.message, nil
}

// watch returns a source that watches the kernel's sets, and the warnings that it gives.
func watch(k *setKernel) (*Source, *[]string) {
	s, warnings := sourceOf(nil), new([]string)
	s.kernel, s.switched[addressOf(onePort)] = k, &switches{watchSets: true}
	s.options.Warn = func(format string, args ...any) { *warnings = append(*warnings, fmt.Sprintf(format, args...)) }
	return s, warnings
}

func pidsOf(sets []source.Port) (pids []int) {
	for _, set := range sets {
		pids = append(pids, set.SetThread)
	}
	return pids
}

func openSet(t *testing.T, s *Source, set source.Port) *reader {
	t.Helper()
	offer, err := s.Offer(set)
	if err != nil {
		t.Fatal(err)
	}
	r, err := offer.Open(offer.Counters)
	if err != nil {
		t.Fatal(err)
	}
	return r.(*reader)
}

func TestSetsAreFoundPastLargeOnes(t *testing.T) {
	for name, c := range map[string]struct {
		qps      []uint32
		want     []int
		warnings int
	}{
		"each fills a message":     {[]uint32{2000, 2500, 1, 2000}, []int{101, 102, 103, 104}, 0},
		"one fits no message":      {[]uint32{1000, 5000, 1}, []int{101, 103}, 1},
		"a large one is behind it": {[]uint32{5000, 1000, 1}, []int{103}, 2},
	} {
		k := new(setKernel)
		for i, qps := range c.qps {
			k.put(uint32(i+1), qps, 0, "a")
		}
		s, warnings := watch(k)
		sets := s.findSets(onePort)
		if !slices.Equal(pidsOf(sets), c.want) || len(*warnings) != c.warnings {
			t.Errorf("%s: found %v with the warnings %q, want %v with %d", name, pidsOf(sets), *warnings, c.want, c.warnings)
		}
		for _, set := range sets {
			if got := read(openSet(t, s, set)); got != "[97]" {
				t.Errorf("%s: set %d reads %s", name, set.SetID, got)
			}
		}
	}
}

func TestASetIsReadWhileItGrowsAndShrinks(t *testing.T) {
	k := new(setKernel)
	k.put(1, 1, 0, "a")
	k.put(2, 700, 0, "a")
	s, _ := watch(k)
	r := openSet(t, s, s.findSets(onePort)[0])
	for i, qps := range []uint32{200, 280, 1000, 2500, 5000, 1000, 280, 1} {
		k.put(1, qps, uint64(i), "a")
		want := fmt.Sprint([]int{'a' + i})
		if qps == 5000 {
			want = errTooLarge.Error()
		}
		if got := read(r); got != want || len(s.findSets(onePort)) != 2 {
			t.Errorf("with %d QPs it reads %s, want %s; the pids are %v", qps, got, want, pidsOf(s.findSets(onePort)))
		}
	}
}

func TestASetThatADumpSkipsIsNotGone(t *testing.T) {
	k := new(setKernel)
	k.put(1, 1000, 0, "a")
	s, _ := watch(k)
	r := openSet(t, s, s.findSets(onePort)[0])
	read(r)
	if k.skip = true; len(s.findSets(onePort)) != 1 {
		t.Error("it is not found")
	}
	if k.skip = true; read(r) != "[97]" {
		t.Error("it is not read")
	}
	if k.remove(1); read(r) != source.ErrGone.Error() || len(s.findSets(onePort)) != 0 {
		t.Error("it outlasts its removal")
	}
}

func TestReadingALargeSetDoesNotAllocate(t *testing.T) {
	k := new(setKernel)
	k.put(1, 2500, 0, "a")
	s, _ := watch(k)
	r, sample := openSet(t, s, s.findSets(onePort)[0]), source.NewSample(1, source.PerRead)
	if n := testing.AllocsPerRun(10, func() { _ = r.Read(sample) }); n != 0 || sample.Values[0] != 'a' {
		t.Errorf("%v allocations, for the value %d", n, sample.Values[0])
	}
}

// The mock is a port whose sets count rdma_tx_bytes if they were turned on for that.
func TestOptionalCountersOfEachProcess(t *testing.T) {
	for name, c := range map[string]struct {
		enable          []string
		old, alreadyOn  bool
		counters, warns string
	}{
		"Linux 6.15":        {enable: []string{"rdma_tx_bytes"}, counters: "qp.out_of_buffer qp.rdma_tx_bytes"},
		"not asked for":     {counters: "qp.out_of_buffer"},
		"Linux 6.12":        {enable: []string{"rdma_tx_bytes"}, old: true, counters: "qp.out_of_buffer", warns: "needs Linux 6.15"},
		"another tool's on": {enable: []string{"rdma_tx_bytes"}, alreadyOn: true, counters: "qp.out_of_buffer", warns: "turned on without them"},
	} {
		k, mask, names := new(setKernel), uint64(0), []string{"out_of_buffer"}
		if c.alreadyOn {
			mask = maskPID
		}
		k.fakeKernel = func(command uint16, request nlsock.Attributes) ([]byte, error) {
			reply := netlink.NewAttributeEncoder()
			switch {
			case c.old && request.Get(attrSetsOptional) != nil:
				return nil, unix.EINVAL
			case command == cmdStatSet && request.Get(attrStatMask) != nil:
				if mask = request.Uint(attrStatMask); request.Uint(attrSetsOptional) == 1 {
					names = append(names, "rdma_tx_bytes")
				}
			case command == cmdStatGet && mask != 0:
				reply.Uint32(attrStatMode, modeAuto)
				reply.Uint32(attrStatMask, uint32(mask))
			case command == cmdStatGetStatus:
				reply.Nested(attrCounters, func(nest *netlink.AttributeEncoder) error {
					nest.Nested(attrCounter, func(e *netlink.AttributeEncoder) error {
						e.String(attrCounterName, "rdma_tx_bytes")
						e.Uint8(attrCounterDynamic, 0)
						return nil
					})
					return nil
				})
			}
			return encode(reply), nil
		}
		s, warnings := watch(k)
		clear(s.switched)
		s.enable, s.setMask = c.enable, maskPID
		if err := s.SwitchOn([]source.Port{onePort}); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		k.put(1, 1000, 0, names...)
		offer, err := s.Offer(s.findSets(onePort)[0])
		var counters []string
		for _, counter := range offer.Counters {
			counters = append(counters, counter.Counter)
		}
		warned := strings.Join(*warnings, "\n")
		if got := strings.Join(counters, " "); err != nil || got != c.counters || !strings.Contains(warned, c.warns) || c.warns == "" && warned != "" {
			t.Errorf("%s: the set has %q (%v), with the warnings %q", name, got, err, warned)
		}
		if err := s.Restore(); err != nil || (mask != 0) != c.alreadyOn {
			t.Errorf("%s: the mask is left as %d: %v", name, mask, err)
		}
	}
}

func TestASetBelongsToTheProcessOfItsThread(t *testing.T) {
	threads, _ := filepath.Glob("/proc/self/task/*")
	threads = slices.DeleteFunc(threads, func(path string) bool { return filepath.Base(path) == strconv.Itoa(os.Getpid()) })
	thread, _ := strconv.Atoi(filepath.Base(threads[0]))
	name, _ := os.ReadFile("/proc/self/comm")
	const noThread = 1 << 30
	k := &setKernel{}
	k.put(uint32(thread-100), 1, 0, "sent_pkts")
	k.put(noThread, 1, 0, "sent_pkts")
	s, _ := watch(k)
	for range 2 {
		sets := s.findSets(onePort)
		sets[0].QPSet.QPType = "RC" // or the QPs would be asked
		s.describeSet(&sets[0])
		if got := sets[0].QPSet; got.PID != os.Getpid() || got.Command != strings.TrimSpace(string(name)) || sets[1].QPSet.PID != 0 {
			t.Errorf("got %+v and %+v, want the process %d and none", got, sets[1].QPSet, os.Getpid())
		}
	}
}
