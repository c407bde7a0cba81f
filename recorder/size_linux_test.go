package recorder

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

func TestALatePortThatIsTooMuchIsLeftOut(t *testing.T) {
	t.Parallel()
	f := newFake("efa", "tx_bytes", "rx_drops")
	var refused atomic.Bool
	config := Config{MaxSeries: 3, Warn: func(line string) {
		if strings.HasPrefix(line, "nic1/1 is not recorded") {
			refused.Store(true)
		}
	}}
	tr := openTrial(t, config, f.as("netlink"))
	tr.during(func() {
		f.setDevices(map[string]int{"nic0": 0, "nic1": 1})
		tr.await("nic1 was refused", refused.Load)
		tr.awaitReads("nic0/1", 5)
	})
	if len(tr.rows) != 2 || f.countReaders(0) != 0 {
		t.Errorf("got %d series, and %d readers are open", len(tr.rows), f.countReaders(0))
	}
}

// starved has simulated ports, of which nic1 takes longer to open than a real one is waited for.
type starved struct{ *fake }

func (s starved) Find() ([]source.Port, error) {
	ports, err := s.fake.Find()
	for i := range ports {
		ports[i].Class = source.Simulated
	}
	return ports, err
}

func (starved) Describe(port *source.Port) {
	if port.Name == "nic1" {
		time.Sleep(4 * time.Second)
	}
}

func TestSimulatedPortsCountHoweverSlowlyTheyOpen(t *testing.T) {
	t.Parallel()
	f := newFake("sim", "tx_bytes", "rx_drops")
	f.setDevices(map[string]int{"nic0": 0, "nic1": 1})
	slow := registration{name: "netlink", rdma: true, make: func(*source.Options, *Config) (source.Source, error) { return starved{f}, nil }}
	r, err := open(Config{MaxSeries: 3}, []registration{slow})
	if err == nil {
		r.Close()
	}
	if !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v, want %v", err, ErrTooLarge)
	}
}
