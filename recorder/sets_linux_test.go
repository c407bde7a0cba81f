package recorder

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// A fakeWithSet has a per-QP set while hasSet is true.
type fakeWithSet struct {
	*fake
	hasSet atomic.Bool
}

func (f *fakeWithSet) Find() ([]source.Port, error) {
	ports, err := f.fake.Find()
	if f.hasSet.Load() {
		set := ports[0]
		set.Class, set.Identity = source.QPSet, "set"
		set.Port = schema.Port{Device: "nic0/1/set0", QPSet: &schema.QPSet{Port: "nic0/1"}}
		ports = append(ports, set)
	}
	return ports, err
}

func TestAPortIsReadRarelyWhileItHasSets(t *testing.T) {
	t.Parallel()
	f := &fakeWithSet{fake: newFake("mlx5", "out_of_buffer")}
	tr := openTrial(t, Config{PerQP: []string{"pid"}}, registration{name: "netlink", rdma: true, make: func(*source.Options, *Config) (source.Source, error) { return f, nil }})
	portIsReadEvery := func(intervalNs int64) func() bool {
		return func() bool {
			return slices.ContainsFunc(tr.Status().Streams, func(s StreamStatus) bool { return s.Device == "nic0/1" && s.IntervalNs == intervalNs })
		}
	}
	tr.during(func() {
		f.hasSet.Store(true)
		tr.await("the port was read once a second", portIsReadEvery(1e9))
		f.hasSet.Store(false)
		tr.await("the port was read at its usual pace", portIsReadEvery(1e7))
	})
}
