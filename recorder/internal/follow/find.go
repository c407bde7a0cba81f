package follow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A Census lists the ports of several finders, each port once.
type Census struct {
	// BitsPerSecond, if set, replaces the speed that the finders tell.
	BitsPerSecond int64

	finders []source.Finder
	// last holds each finder's latest answer, which stands in when it fails.
	last [][]source.Port
	// leader is the first finder that has ever listed a port. Only its word
	// counts: a device that is being deleted leaves netlink at once, but stays in
	// sysfs until the recorder lets go of it.
	leader map[portKey]int
}

type portKey struct {
	class  source.Class
	device string
}

// NewCensus takes the finders in order of trust.
func NewCensus(finders []source.Finder) *Census {
	return &Census{finders: finders, last: make([][]source.Port, len(finders)), leader: map[portKey]int{}}
}

// Take returns the ports, with identities that are unique among them, and the
// first error of a finder.
func (c *Census) Take() (ports []source.Port, firstErr error) {
	position := map[portKey]int{}
	for i, finder := range c.finders {
		var found []source.Port
		var err error
		if !source.Reliably(func() { found, err = finder.Find() }) {
			err = cmp.Or(err, errShortage)
		}
		if err == nil {
			c.last[i] = found
		} else if firstErr == nil {
			firstErr = err
		}
		for _, port := range c.last[i] {
			port.Device = source.AsText(port.Device)
			key := portKey{port.Class, port.Device}
			if at, listed := position[key]; listed {
				ports[at].Dir = cmp.Or(ports[at].Dir, port.Dir)
				continue
			}
			if leader, led := c.leader[key]; led && leader < i {
				continue
			}
			if port.Class == source.RDMA {
				c.leader[key] = i
			}
			port.Identity = fmt.Sprint(i, " ", port.Identity)
			position[key], ports = len(ports), append(ports, port)
		}
	}
	slices.SortStableFunc(ports, func(a, b source.Port) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name), a.Number-b.Number)
	})
	return ports, firstErr
}

// Describe returns the port with all the facts that the finders can tell.
// Unlike Take, it may be called from several goroutines.
func (c *Census) Describe(port source.Port) source.Port {
	for _, finder := range slices.Backward(c.finders) {
		finder.Describe(&port)
	}
	if c.BitsPerSecond != 0 && (port.Class != source.RDMA || port.Number != 0) {
		port.BitsPerSecond = c.BitsPerSecond
	}
	return port
}
