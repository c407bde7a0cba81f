//go:build linux

package ethtool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

type statistic struct {
	name  string
	value uint64
}

// fakeLink answers as linux/ethtool.h describes.
type fakeLink []statistic

func (l *fakeLink) run(command []byte) error {
	order := binary.NativeEndian
	switch order.Uint32(command) {
	case unix.ETHTOOL_GSTRINGS:
		order.PutUint32(command[8:], uint32(len(*l)))
		for i, s := range *l {
			var name [32]byte
			copy(name[:], s.name)
			copy(command[12+32*i:], name[:])
		}
	case unix.ETHTOOL_GSTATS:
		order.PutUint32(command[4:], uint32(len(*l)))
		for i, s := range *l {
			order.PutUint64(command[8+8*i:], s.value)
		}
	}
	return nil
}

func (*fakeLink) Close() error { return nil }

func offerOf(t *testing.T, l *fakeLink, linkLayer string) source.Offer {
	t.Helper()
	s := &Source{&source.Options{Clock: clock.New()}, func(string) (link, string, error) { return l, "mlx5_core", nil }}
	offer, err := s.Offer(source.Port{Port: schema.Port{Interface: "eth0", LinkLayer: linkLayer}, Number: 1})
	if err != nil {
		t.Fatal(err)
	}
	return offer
}

func TestOnlyPausesAndErrorsOfEthernetAreReadUnasked(t *testing.T) {
	longest := strings.Repeat("x", 32)
	l := &fakeLink{{"rx0_packets", 0}, {longest, 0}, {"rx_prio3_pause_duration", 0}, {"  rx_crc_errors_phy", 0}, {"rx0_packets", 0}, {"", 0}}
	for linkLayer, want := range map[string]string{
		"Ethernet":   "(eth.rx0_packets) packets (eth." + longest + ") eth.rx_prio3_pause_duration us eth.rx_crc_errors_phy packets",
		"InfiniBand": "(eth.rx0_packets) packets (eth." + longest + ") (eth.rx_prio3_pause_duration) us (eth.rx_crc_errors_phy) packets",
	} {
		var words []string
		for _, c := range offerOf(t, l, linkLayer).Counters {
			if c.OnRequest {
				c.Counter = "(" + c.Counter + ")"
			}
			words = append(words, strings.TrimSpace(c.Counter+" "+string(c.Unit)))
		}
		if got := strings.Join(words, " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", linkLayer, got, want)
		}
	}
}

func TestValuesFollowTheirNames(t *testing.T) {
	l := &fakeLink{{"rx_prio3_pause", 1}, {"rx_discards_phy", 2}}
	offer := offerOf(t, l, "Ethernet")
	r, err := offer.Open(offer.Counters)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	sample := source.NewSample(2, offer.Timing)
	expect := func(want string) {
		t.Helper()
		clear(sample.Values)
		sample.Reset()
		err := r.Read(sample)
		if got := fmt.Sprint(sample.Values, sample.Has(0), sample.Has(1)); got != want || err != nil {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
	expect("[1 2] true true")
	*l = fakeLink{{"rx0_packets", 9}, {"rx_prio3_pause", 3}, {"rx_discards_phy", 4}, {"rx_discards_phy", 9}}
	expect("[3 4] true true")
	(*l)[1].name = "rx_prio4_pause"
	time.Sleep(defaultInterval)
	expect("[0 4] false true")
}

// goneLink answers until its interface is deleted.
type goneLink struct {
	fakeLink
	gone bool
}

func (l *goneLink) run(command []byte) error {
	if l.gone {
		return unix.ENODEV
	}
	return l.fakeLink.run(command)
}

func TestEachMemberOfABondIsRead(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "class", "net", "bond0", "bonding")
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "slaves"), []byte("eth1 eth0\n"), 0o644)); err != nil {
		t.Fatal(err)
	}
	links := map[string]*goneLink{
		"eth0": {fakeLink: fakeLink{{"rx_prio3_pause", 1}}},
		"eth1": {fakeLink: fakeLink{{"rx_discards_phy", 2}, {"rx_prio3_pause", 3}}},
	}
	s := &Source{&source.Options{Clock: clock.New(), SysfsRoot: root}, func(name string) (link, string, error) { return links[name], "mlx5_core", nil }}
	offer, err := s.Offer(source.Port{Port: schema.Port{Interface: "bond0", LinkLayer: "Ethernet"}, Number: 1})
	if err != nil {
		t.Fatal(err)
	}
	r, err := offer.Open(offer.Counters)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	expect := func(want map[string]uint64) {
		t.Helper()
		got, sample := map[string]uint64{}, source.NewSample(len(offer.Counters), offer.Timing)
		err := r.Read(sample)
		for i, c := range offer.Counters {
			if sample.Has(i) && !c.OnRequest {
				got[c.Counter] = sample.Values[i]
			}
		}
		if !maps.Equal(got, want) || (err != nil) != (len(want) == 0) {
			t.Errorf("got %v, %v, want %v", got, err, want)
		}
	}
	expect(map[string]uint64{"eth.rx_prio3_pause@eth0": 1, "eth.rx_discards_phy@eth1": 2, "eth.rx_prio3_pause@eth1": 3})
	links["eth1"].gone = true
	expect(map[string]uint64{"eth.rx_prio3_pause@eth0": 1})
	links["eth0"].gone = true
	expect(nil)
}

func TestARepresentorOffersNoTraffic(t *testing.T) {
	l := &fakeLink{{"tx_vport_rdma_unicast_bytes", 1}, {"vport_tx_bytes", 1}}
	s := &Source{&source.Options{Clock: clock.New()}, func(string) (link, string, error) { return l, "mlx5e_rep", nil }}
	offer, err := s.Offer(source.Port{Port: schema.Port{Interface: "rep0"}, Number: 2, Switchdev: true})
	if err != nil || len(offer.Counters) != 1 || offer.Counters[0].Counter != "eth.vport_tx_bytes" {
		t.Errorf("got %+v, %v", offer.Counters, err)
	}
}

// Loopback has no statistics, but takes a read as far as the kernel's refusal.
func TestReadDoesNotAllocate(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range []link{&fakeLink{{"rx_discards_phy", 2}}, &kernelLink{fd: fd, index: 1}} {
		stats, err := newStatistics(l)
		if err != nil {
			t.Fatal(err)
		}
		r := newReader(clock.New(), stats, map[string]int{"rx_discards_phy": 0})
		sample := source.NewSample(1, source.PerValue)
		if n := testing.AllocsPerRun(100, func() { r.nextCheck, _ = 0, memberReaders{r}.Read(sample) }); n != 0 {
			t.Errorf("%T: %v allocations for a sample", l, n)
		}
		r.Close()
	}
}
