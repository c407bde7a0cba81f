package follow

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

type finder struct {
	dir     string
	devices []string
	err     error
}

func (f *finder) Find() (ports []source.Port, _ error) {
	for _, device := range f.devices {
		ports = append(ports, source.Port{Port: schema.Port{Device: device}, Name: device, Dir: f.dir})
	}
	return ports, f.err
}

func (*finder) Describe(*source.Port) {}

func TestCensus(t *testing.T) {
	netlink, sysfs := &finder{err: errors.New("refused")}, &finder{dir: "/sys", devices: []string{"mlx5_10", "mlx5_2"}}
	census := NewCensus([]source.Finder{netlink, sysfs})
	expect := func(when, want string) {
		t.Helper()
		got := ""
		ports, _ := census.Take()
		for _, p := range ports {
			got += fmt.Sprint(p.Device, p.Dir, " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", when, got, want)
		}
	}
	expect("netlink refuses", "mlx5_2/sys mlx5_10/sys ")
	*netlink = finder{devices: []string{"mlx5_10", "rxe0"}}
	expect("both answer", "rxe0 mlx5_2/sys mlx5_10/sys ")
	*netlink = finder{err: errors.New("busy")}
	expect("netlink fails once", "rxe0 mlx5_2/sys mlx5_10/sys ")
	*netlink = finder{}
	expect("a deletion waits for the recorder", "mlx5_2/sys ")
}

// A blindFinder sees nothing while it is out of descriptors, and does not say so.
type blindFinder struct {
	finder
	blind bool
}

func (f *blindFinder) Find() ([]source.Port, error) {
	if f.blind && source.NoteShortage(syscall.EMFILE) {
		return nil, nil
	}
	return f.finder.Find()
}

func TestAnErrorInLookingIsNoRemoval(t *testing.T) {
	f := &blindFinder{finder: finder{devices: []string{"mlx5_0"}}}
	census := NewCensus([]source.Finder{f})
	_, _ = census.Take()
	f.blind = true
	if ports, err := census.Take(); len(ports) != 1 || err == nil {
		t.Errorf("got %v, %v", ports, err)
	}
}
