//go:build linux

package netlink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// A portNote is what another process must know to take back a port's switches.
type portNote struct {
	Device      string
	Index, Port uint32
	Enabled     []string
	// SetMask is 0 unless per-QP auto mode was off.
	SetMask uint32
}

// tell passes on what Restore would now take back, if that has changed. The caller holds the lock.
func (s *Source) tell() {
	var ports []portNote
	for a, state := range s.switched {
		port := portNote{Device: state.device, Index: a.device, Port: a.port, Enabled: state.enabled}
		if state.ownMode {
			port.SetMask = s.setMask
		}
		if !s.restored && (state.ownMode || len(state.enabled) > 0) {
			ports = append(ports, port)
		}
	}
	slices.SortFunc(ports, func(a, b portNote) int { return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Port, b.Port)) })
	var note []byte
	if len(ports) > 0 {
		note, _ = json.Marshal(ports)
	}
	if s.Switched != nil && string(note) != s.told {
		s.told = string(note)
		s.Switched(s.told)
	}
}

// SwitchOff does what Restore would have done in the source that wrote the note.
func (s *Source) SwitchOff(note string) error {
	var ports []portNote
	if err := json.Unmarshal([]byte(cmp.Or(note, "[]")), &ports); err != nil {
		return fmt.Errorf("cannot tell what was switched on: %w", err)
	}
	for _, port := range ports {
		s.switched[address{port.Index, port.Port}] = &switches{device: port.Device, enabled: port.Enabled, ownMode: port.SetMask != 0}
		s.setMask |= port.SetMask
	}
	return s.Restore()
}
