//go:build linux

package uverbs

import (
	"errors"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// Source is the source "uverbs".
type Source struct {
	options *source.Options
	open    Opener
	// items is nil unless the user has listed them.
	items []uint64
	asked bool
}

// New returns a source that reads the listed items, or else those that the
// catalogue has for a driver. Unless it was asked for by name, it opens no
// device that has neither.
func New(options *source.Options, open Opener, itemList string, asked bool) (*Source, error) {
	s := &Source{options: options, open: open, asked: asked}
	var err error
	if itemList != "" {
		s.items, err = parseItems(itemList)
	}
	return s, err
}

// Offer implements [source.Source]. Items belong to a device, so they go to its first port.
func (s *Source) Offer(port source.Port) (source.Offer, error) {
	if port.Class != source.RDMA || port.Number != 1 {
		return source.Offer{}, source.ErrForeign
	}
	catalog, items := s.options.Catalog, s.items
	if items == nil {
		items = catalog.Items(port.Driver)
	}
	if len(items) == 0 {
		return source.Offer{}, s.whyNoItems(port)
	}
	counters := make([]source.Counter, len(items))
	for i, item := range items {
		name := catalog.ItemName(port.Driver, item)
		counters[i] = source.Counter{Series: catalog.Describe(port.Driver, name), Key: i, OnRequest: s.items == nil && !catalog.IsDefault(port.Driver, name)}
	}
	open := func(chosen []source.Counter) (source.Reader, error) {
		wanted := make([]uint64, len(chosen))
		for i, c := range chosen {
			wanted[i] = items[c.Key]
		}
		return s.openItems(port, wanted)
	}
	return source.Offer{Counters: counters, Timing: source.ByDriver, Open: open}, nil
}

func (s *Source) whyNoItems(port source.Port) error {
	if s.asked {
		r, err := s.openReader(port)
		if err != nil {
			return err
		}
		r.Close()
	}
	return errors.New("no items are known for its driver: give them with --items or --catalog")
}

func (s *Source) openItems(port source.Port, items []uint64) (source.Reader, error) {
	if len(items) > mostItems {
		return nil, errTooMany
	}
	r, err := s.openReader(port)
	if err != nil {
		return nil, err
	}
	if err := r.check(items); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}
