package plan

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
	"github.com/rdmarec/rdmarec/schema"
)

// A choice is a counter, from the best source that has it.
type choice struct {
	source.Counter
	from *offer
	// interval is 0 if the counter is not read.
	interval time.Duration
	stored   bool
	// costly is set if it is read less often, to spare the firmware.
	costly bool
	// untilSaturated is set if it is read at the full rate only until it saturates.
	untilSaturated bool

	stream   *Stream
	position int
}

// A sum is a portable counter.
type sum struct {
	schema.Series
	parts []*choice
}

// choose lays the selected counters out in streams, which it does not open.
func (p *Planner) choose(port source.Port, offers []*offer) *Plan {
	choices, byName := bestSources(port, offers)
	recipes := portable(port, byName)
	p.markCostly(port, choices, recipes)
	for _, c := range choices {
		named := p.Counters.Named(c.Series.Counter)
		if c.stored = named || !c.OnRequest && p.Counters.Match(c.Series.Counter); c.stored {
			c.interval = p.nominal(c, named)
		}
	}

	plan := new(Plan)
	var sums []sum
	for _, s := range recipes {
		plan.Offered = append(plan.Offered, source.Counter{Series: s.Series})
		if p.Counters.Match(s.Counter) {
			p.readTogether(s)
			sums = append(sums, s)
		}
	}
	for _, c := range choices {
		plan.Offered = append(plan.Offered, c.Counter)
		if c.interval != 0 {
			plan.place(c)
		}
	}
	for _, s := range sums {
		output := Output{Series: s.Series}
		for _, part := range s.parts {
			output.Inputs = append(output.Inputs, part.position)
		}
		stream := s.parts[0].stream
		stream.Outputs = append(stream.Outputs, output)
	}
	return plan
}

func bestSources(port source.Port, offers []*offer) ([]*choice, map[string]*choice) {
	var choices []*choice
	byName := map[string]*choice{}
	for _, o := range offers {
		for _, counter := range o.Counters {
			if byName[counter.Counter] != nil {
				continue
			}
			counter.Device, counter.Source, counter.DriverTime = port.Device, o.source.Name, o.Timing == source.ByDriver
			c := &choice{Counter: counter, from: o}
			choices, byName[counter.Counter] = append(choices, c), c
		}
	}
	return choices, byName
}

// portable returns the portable counters whose parts one source has.
func portable(port source.Port, byName map[string]*choice) []sum {
	var sums []sum
	for _, recipe := range catalog.Recipes(port.Driver, func(name string) bool { return byName[name] != nil && !byName[name].Off }) {
		var parts []*choice
		var facts []schema.Series
		for _, name := range recipe.Parts {
			parts, facts = append(parts, byName[name]), append(facts, byName[name].Series)
		}
		if !slices.ContainsFunc(parts, func(c *choice) bool { return c.from != parts[0].from }) {
			sums = append(sums, sum{recipe.Describe(facts), parts})
		}
	}
	return sums
}

// readTogether gives a sum's parts one interval, the shortest that any needs.
func (p *Planner) readTogether(s sum) {
	var intervals []time.Duration
	for _, part := range s.parts {
		intervals = append(intervals, p.nominal(part, p.Counters.Named(s.Counter) || p.Counters.Named(part.Series.Counter)))
	}
	for _, part := range s.parts {
		part.interval = slices.Min(intervals)
	}
}

// place adds the counter to the stream of its source and interval.
func (p *Plan) place(c *choice) {
	key := c.interval.String()
	if c.untilSaturated {
		key = c.Series.Counter
	}
	i := slices.IndexFunc(p.Streams, func(s *Stream) bool { return s.from == c.from && s.Key == key })
	if i < 0 {
		i = len(p.Streams)
		p.Streams = append(p.Streams, &Stream{Source: c.Source, Timing: c.from.Timing, Key: key, Nominal: c.interval, from: c.from, untilSaturated: c.untilSaturated})
	}
	c.stream, c.position = p.Streams[i], len(p.Streams[i].Counters)
	c.stream.Counters = append(c.stream.Counters, c.Counter)
	if c.stored {
		c.stream.Outputs = append(c.stream.Outputs, Output{c.Series, []int{c.position}})
	}
}
