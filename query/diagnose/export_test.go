package diagnose

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
)

// modelOf holds the bytes of a capture of interfaces, so that a test can change them.
func modelOf(ctx context.Context, c *query.Capture) (*model, error) {
	grid, err := c.Grid(ctx, query.Selection{Counters: []string{"net.?x_bytes"}}, query.Shape{})
	if err != nil {
		return nil, err
	}
	ports, columns := portsOf(grid.Series, grid.Step)
	m := &model{binMs: grid.Step.Seconds() * 1000, ports: ports, flows: make([][]float64, len(columns))}
	return m, grid.Blocks(ctx, func(block query.GridBlock) error {
		for i, column := range columns {
			for _, rate := range block.Rates[column] {
				m.flows[i] = append(m.flows[i], rate*grid.Step.Seconds())
			}
		}
		return nil
	})
}

// StepsWithClockOff is Steps on a capture of interfaces, as if one host's clock had been so far ahead.
func StepsWithClockOff(ctx context.Context, c *query.Capture, host string, ahead time.Duration) (*Loop, error) {
	m, err := modelOf(ctx, c)
	if err != nil {
		return nil, err
	}
	unknown := slices.Repeat([]float64{math.NaN()}, int(ahead.Abs().Seconds()*1000/m.binMs))
	for i, bins := range m.flows {
		if isLater := (m.ports[i/2].Host == host) == (ahead > 0); isLater {
			m.flows[i] = slices.Concat(unknown, bins)
		} else {
			m.flows[i] = slices.Concat(bins, unknown)
		}
	}
	return m.find(), nil
}
