package plan

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// Descriptors shares out the descriptors that readers may keep open. Each port
// gets an equal part, and gives it to its fastest streams.
type Descriptors struct {
	mu                 sync.Mutex
	limit, held, plans int
	ports              int
}

// NewDescriptors has so many to give.
func NewDescriptors(limit int) *Descriptors { return &Descriptors{limit: limit} }

// Expect says among how many ports they are to be shared.
func (d *Descriptors) Expect(ports int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ports = ports
}

// grant lets the open streams keep files. It returns how to take that back.
func (d *Descriptors) grant(streams []*Stream) (release func()) {
	d.mu.Lock()
	part := max(0, d.limit-d.held) / max(1, d.ports-d.plans)
	d.held, d.plans = d.held+part, d.plans+1
	d.mu.Unlock()

	held := 0
	var readers []source.FileReader
	for _, s := range slices.SortedStableFunc(slices.Values(streams), func(a, b *Stream) int { return cmp.Compare(a.Nominal, b.Nominal) }) {
		if files, ok := s.Reader.(source.FileReader); ok {
			readers = append(readers, files)
		} else if s.Reader != nil {
			held++ // its socket or device, which it cannot do without
		}
	}
	for _, files := range readers {
		held += files.Prepare(part - held)
	}
	d.add(held-part, 0)
	return sync.OnceFunc(func() { d.add(-held, -1) })
}

func (d *Descriptors) add(held, plans int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held, d.plans = d.held+held, d.plans+plans
}
