package follow

import (
	"iter"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// A Selection says which ports are recorded.
type Selection struct {
	*selector.Selector
	// allowed matches all but the devices that the user has excluded.
	allowed *selector.Selector
}

// NewSelection compiles the user's patterns for devices.
func NewSelection(patterns []string) (s Selection, err error) {
	if s.Selector, err = selector.NewDevices(patterns); err != nil {
		return s, err
	}
	s.allowed, err = selector.NewDevices(slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !strings.HasPrefix(p, "!") }))
	return s, err
}

// Selects reports whether the patterns select a port.
func (s Selection) Selects(p source.Port) bool {
	if p.OnRequest {
		return s.Named(p.Device)
	}
	return s.Match(p.Device)
}

// Excludes reports whether a pattern that starts with ! matches a device.
func (s Selection) Excludes(device string) bool { return !s.allowed.Match(device) }

// BringsAlong reports whether p is the network interface of one of the selected
// and described ports. Some drivers' bytes are counted only there.
func (s Selection) BringsAlong(p source.Port, selected iter.Seq[source.Port]) bool {
	if p.Class != source.Interface || s.Excludes(p.Device) {
		return false
	}
	for owner := range selected {
		if owner.Class != source.Interface && owner.Interface == p.Name {
			return true
		}
	}
	return false
}

func (f *Follower) selects(p source.Port) bool {
	return f.Devices.Selects(p) || f.Devices.BringsAlong(p, func(yield func(source.Port) bool) {
		for _, followed := range f.ports {
			if !yield(followed.Port) {
				return
			}
		}
	})
}
