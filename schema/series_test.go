package schema_test

import (
	"fmt"
	"testing"

	"github.com/rdmarec/rdmarec/schema"
)

func TestIncrease(t *testing.T) {
	const ms = 1_000_000
	wraps := func(bits int) schema.Series { return schema.Series{Bits: bits, Overflow: schema.Wraps} }
	sticks := func(bits int, scale uint64) schema.Series {
		return schema.Series{Bits: bits, Overflow: schema.Sticks, Scale: scale}
	}
	for name, c := range map[string]struct {
		series   schema.Series
		from, to uint64
		elapsed  int64
		increase uint64
		change   schema.Change
	}{
		"rises":                         {wraps(64), 5, 12, ms, 7, schema.Rose},
		"rises through the sign bit":    {wraps(64), 1<<63 - 1, 1<<63 + 1, ms, 2, schema.Rose},
		"64 bits fall far":              {wraps(64), 9000000000, 100, ms, 0, schema.Reset},
		"64 bits fall by one":           {wraps(64), 9000000000, 8999999999, ms, 0, schema.Reset},
		"32 bits wrap":                  {wraps(32), 1<<32 - 10, 5, ms, 15, schema.Wrapped},
		"32 bits cleared near the top":  {wraps(32), 3809045607, 0, ms, 0, schema.Reset},
		"just under ten a nanosecond":   {wraps(32), 1<<32 - 1, 10*ms - 2, ms, 10*ms - 1, schema.Wrapped},
		"ten a nanosecond":              {wraps(32), 1<<32 - 1, 10*ms - 1, ms, 0, schema.Reset},
		"56 bits wrap at any speed":     {wraps(56), 1<<56 - 1<<50, 0, 1, 1 << 50, schema.Wrapped},
		"just under half the range":     {wraps(56), 1<<55 + 1, 0, ms, 1<<55 - 1, schema.Wrapped},
		"half the range":                {wraps(56), 1 << 55, 0, ms, 0, schema.Reset},
		"narrow, not known to wrap":     {schema.Series{Bits: 32}, 1<<32 - 10, 5, ms, 0, schema.Reset},
		"reaches the top":               {sticks(8, 0), 250, 255, ms, 5, schema.Saturated},
		"stays at the top":              {sticks(32, 0), 1<<32 - 1, 1<<32 - 1, ms, 0, schema.Saturated},
		"stays at a scaled top":         {sticks(32, 4), 4<<32 - 4, 4<<32 - 4, ms, 0, schema.Saturated},
		"cleared at the top":            {sticks(8, 0), 255, 0, ms, 0, schema.Reset},
		"turns out to be wider":         {sticks(32, 0), 1 << 31, 1 << 33, ms, 3 << 31, schema.Rose},
		"a gauge falls without a reset": {schema.Series{Kind: schema.Gauge}, 9, 3, ms, 0, schema.Rose},
	} {
		increase, change := c.series.Increase(c.from, c.to, c.elapsed)
		if increase != c.increase || change != c.change {
			t.Errorf("%s: got %d, change %d; want %d, change %d", name, increase, change, c.increase, c.change)
		}
	}
}

func ExampleSeries_Increase() {
	series := schema.Series{Kind: schema.Counter, Bits: 32, Overflow: schema.Wraps}
	increase, change := series.Increase(4294967290, 10, 1_000_000)
	fmt.Println(increase, change == schema.Wrapped)
	// Output: 16 true
}
