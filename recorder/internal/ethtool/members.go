//go:build linux

package ethtool

import (
	"errors"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// memberReaders reads the one interface of a port, or each member of its bond.
type memberReaders []*reader

// Read fails only if every member does, so one that leaves costs only its own values.
func (m memberReaders) Read(sample *source.Sample) (err error) {
	worked := false
	for _, r := range m {
		if failure := r.Read(sample); failure != nil {
			err = failure
			for _, v := range r.slots {
				sample.SetAbsent(v.place)
			}
		} else {
			worked = true
		}
	}
	if worked {
		return nil
	}
	return err
}

func (m memberReaders) Close() (err error) {
	for _, r := range m {
		err = errors.Join(err, r.Close())
	}
	return err
}
