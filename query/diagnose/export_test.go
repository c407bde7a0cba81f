package diagnose

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
)

// StepsWithClockOff is Steps on a capture of interfaces, as if one host's clock had been so far ahead.
func StepsWithClockOff(ctx context.Context, c *query.Capture, host string, ahead time.Duration) (*Loop, error) {
	grid, err := c.Grid(ctx, query.Selection{Counters: []string{"net.?x_bytes"}}, query.Shape{})
	if err != nil {
		return nil, err
	}
	ports, columns := portsOf(grid.Series, grid.Step)
	m := &model{binMs: grid.Step.Seconds() * 1000, ports: ports, flows: make([][]float64, len(columns))}
	unknown := slices.Repeat([]float64{math.NaN()}, int(ahead.Abs()/grid.Step))
	isLater := func(column int) bool { return (ports[column/2].Host == host) == (ahead > 0) }
	for i := range m.flows {
		if isLater(i) {
			m.flows[i] = slices.Clone(unknown)
		}
	}
	err = grid.Blocks(ctx, func(block query.GridBlock) error {
		for i, column := range columns {
			for _, rate := range block.Rates[column] {
				m.flows[i] = append(m.flows[i], rate*grid.Step.Seconds())
			}
		}
		return nil
	})
	for i := range m.flows {
		if !isLater(i) {
			m.flows[i] = append(m.flows[i], unknown...)
		}
	}
	return m.find(), err
}
