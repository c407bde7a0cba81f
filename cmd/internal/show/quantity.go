// Package show prints the answers of package query, for people and for programs.
package show

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	tableWidth = 100
	unknown    = "-"
)

// Rate writes a series' rate for people: bytes as bits a second, and time as a share of time.
func Rate(s *query.Series, rate float64) string {
	switch {
	case math.IsNaN(rate):
		return unknown
	case s.Kind == schema.Gauge:
		return amount(s.Unit, rate)
	case rate == 0:
		return "0"
	case s.Unit == schema.Bytes:
		return text.SI(rate*8, "b/s")
	case rate < s.Full()/1000: // brief pauses are worth comparing too
		return strconv.FormatFloat(rate/s.Full()*100, 'g', 2, 64) + "%"
	case s.Full() > 0:
		return text.Percent(rate / s.Full())
	}
	return strings.Replace(text.SI(rate, "/s"), " /", "/", 1)
}

// Delta writes an increase for people.
func Delta(unit schema.Unit, delta *big.Int) string {
	if delta == nil {
		return unknown
	}
	x, _ := delta.Float64()
	return amount(unit, x)
}

func amount(unit schema.Unit, x float64) string {
	switch {
	case math.IsNaN(x):
		return unknown
	case x == 0:
		return "0"
	case unit == schema.Bytes:
		return text.SI(x, "B")
	case unit == schema.Nanoseconds && math.Abs(x) < math.MaxInt64:
		return text.Duration(time.Duration(x))
	case unit == schema.Microseconds && math.Abs(x) < math.MaxInt64/1000:
		return text.Duration(time.Duration(x * 1000))
	case x == math.Trunc(x) && math.Abs(x) < 1e6:
		return text.Count(int64(x))
	}
	return text.SI(x, "")
}

func percent(share float64) string {
	if math.IsNaN(share) {
		return unknown
	}
	return text.Percent(share)
}

// exact is an increase as a cell of CSV or JSON.
func exact(delta *big.Int) any {
	if delta == nil {
		return nil
	}
	return json.Number(delta.String())
}

// hostCell is empty, and so its column left out, where the headline names the only host.
func hostCell(c query.Coverage, host string) string {
	if len(c.Hosts) == 1 {
		return ""
	}
	return host
}
