package follow

import (
	"errors"
	"fmt"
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
