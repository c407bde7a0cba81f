// Package plan decides which source reads each counter of a port, and how
// often. It opens the streams and times them.
package plan

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// A Planner holds the user's wishes.
type Planner struct {
	*source.Options
	// Sources is in order of preference.
	Sources  []Source
	Counters *selector.Selector
	Interval time.Duration
	// Gentle is set if the user has named neither a rate nor a counter.
	Gentle bool
	// Descriptors is shared by all plans.
	Descriptors *Descriptors
}

// trials is held while a stream that takes the kernel's lock is timed. That lock is one for all planners.
var trials sync.Mutex

// A Source is a source as the user asked for it.
type Source struct {
	source.Source
	Name string
	// Auto is set if only auto asked for it. It then leaves interfaces alone,
	// whose counters it may already read under their ports' names.
	Auto bool
	// Interval, if set, is the user's own for this source, and is never slowed.
	Interval time.Duration
}

// Serves reports whether the source is to be asked about the port.
func (s Source) Serves(port source.Port) bool { return !s.Auto || port.Class != source.Interface }

// A Plan is how one port is recorded.
type Plan struct {
	Streams []*Stream
	// Offered holds every counter that could be selected, as its best source has
	// it, with Source set. The portable counters come first.
	Offered []source.Counter
	// Refusals says why sources are not to be had, or not wholly.
	Refusals []Refusal

	// release returns the plan's descriptors.
	release func()
}

// A Refusal is a source's error for a port.
type Refusal struct {
	Source string
	Err    error
	// Tried is set if the source had counters on offer, but could not read them.
	Tried bool
}

// A Stream is an open reader, and what becomes of its values.
type Stream struct {
	Source string
	Reader source.Reader
	Timing source.Timing
	// Counters are those that the reader reads.
	Counters []source.Counter
	// Outputs are the series that are stored.
	Outputs []Output
	// Key sets apart a port's streams of one source, and is the same whenever
	// the port is opened.
	Key string
	// Nominal is the shortest interval at which the stream is ever read, and
	// Interval the one at which it starts.
	Nominal, Interval time.Duration
	// Slowed says why it wants a longer interval than was asked, if that is worth a warning.
	Slowed string
	// ReadTime is what a read took, and Sample what the last one gave.
	ReadTime time.Duration
	Sample   *source.Sample
	// CPUTime is the least that a read used. Waits is set if it slept for the device too.
	CPUTime time.Duration
	Waits   bool

	from *offer
	// asked is the interval that the user wants of the source.
	asked time.Duration
	// fresh is the interval that is enough for how often the values refresh.
	fresh time.Duration
	// gentle is set if the user has left the pace to the recorder.
	gentle bool
	// untilSaturated is set if its one counter is worth its pace only until it saturates.
	untilSaturated bool
}

// An Output is a series made of a stream's counters.
type Output struct {
	schema.Series
	// Inputs are the positions of a portable counter's parts, or of the counter itself.
	Inputs []int
}

// Close closes the readers of streams that no sampler has taken over.
func (p *Plan) Close() {
	for _, stream := range p.Streams {
		if stream.Reader != nil {
			stream.Reader.Close()
		}
	}
	p.Release()
}

// Release says that the readers are closed, so that other plans may have their descriptors.
func (p *Plan) Release() {
	if p.release != nil {
		p.release()
	}
}

// Offers reports whether the port has a counter of that name.
func (p *Plan) Offers(counter string) bool {
	return slices.ContainsFunc(p.Offered, func(c source.Counter) bool { return c.Counter == counter })
}

// An offer is what is left of a source's offer.
type offer struct {
	source.Offer
	source Source
}

// Open plans a described port. What a source turns out not to deliver is struck
// from its offer and the port planned anew, so that the next source gets a turn.
func (p *Planner) Open(port source.Port) *Plan {
	if port.Vacant() {
		return new(Plan)
	}
	offers, refusals := p.gather(port)
	for {
		plan := p.choose(port, offers)
		plan.Refusals = refusals
		if p.openStreams(plan) {
			return plan
		}
		plan.Close()
		refusals = plan.Refusals
	}
}

func (p *Planner) gather(port source.Port) (offers []*offer, refusals []Refusal) {
	for _, s := range p.Sources {
		if !s.Serves(port) {
			continue
		}
		switch made, err := s.Offer(port); {
		case err == nil:
			made.Counters = p.withTextNames(port, made.Counters)
			offers = append(offers, &offer{made, s})
		case !errors.Is(err, source.ErrForeign):
			source.NoteShortage(err)
			refusals = append(refusals, Refusal{Source: s.Name, Err: err})
		}
	}
	return offers, refusals
}

// withTextNames copies the counters whose names a Parquet reader would take.
func (p *Planner) withTextNames(port source.Port, counters []source.Counter) []source.Counter {
	return slices.DeleteFunc(slices.Clone(counters), func(c source.Counter) bool {
		isText := utf8.ValidString(c.Counter)
		if !isText {
			p.Warn("%s: leaving out %q: its name is not UTF-8", port.Device, c.Counter)
		}
		return !isText
	})
}

// openStreams reports whether every stream delivers all its counters.
func (p *Planner) openStreams(plan *Plan) bool {
	errs := make([]error, len(plan.Streams))
	for i, stream := range plan.Streams {
		if reader, err := stream.from.Open(stream.Counters); err == nil {
			stream.Reader = reader
		} else {
			errs[i] = err
		}
	}
	plan.release = p.Descriptors.grant(plan.Streams)
	whole := true
	for i, stream := range plan.Streams {
		delivered, err := p.try(stream)
		if err = cmp.Or(errs[i], err); err != nil {
			source.NoteShortage(err)
			plan.Refusals = append(plan.Refusals, Refusal{stream.Source, err, true})
		}
		if len(delivered) == len(stream.Counters) {
			p.pace(stream)
			continue
		}
		whole = false
		lacking := map[string]bool{}
		for _, c := range stream.Counters {
			lacking[c.Counter] = !delivered[c.Counter]
		}
		stream.from.Counters = slices.DeleteFunc(stream.from.Counters, func(c source.Counter) bool { return lacking[c.Counter] })
	}
	return whole
}
