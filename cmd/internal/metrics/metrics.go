// Package metrics gives live views to Prometheus. A scrape reads only the latest view:
// it resets nothing, and makes nobody read a NIC or a file.
package metrics

import (
	"math"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/schema"
)

// A family is a metric with all its label values.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

type collector struct {
	latest func() *live.View
	now    func() time.Time

	bytes, peak, busy, events, paused, link, lastSample, resolution, simulated family
}

// Gatherer returns the metrics of the latest view, which may be nil, as they stand at the time that now returns.
func Gatherer(latest func() *live.View, now func() time.Time) prometheus.Gatherer {
	describe := func(kind prometheus.ValueType, name, help string, labels ...string) family {
		return family{prometheus.NewDesc("rdmarec_"+name, help, append([]string{"host", "device"}, labels...), nil), kind}
	}
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{
		latest: latest, now: now,
		bytes:      describe(counter, "bytes_total", "Bytes since the command started.", "direction"),
		peak:       describe(gauge, "peak_bytes_per_second", "The highest rate in the window, at full resolution. Absent while the port is stale.", "direction"),
		busy:       describe(counter, "busy_seconds_total", "Time spent above a share of the link.", "direction", "above"),
		events:     describe(counter, "events_total", "The increase of a counter of congestion, errors or corrections.", "counter", "group"),
		paused:     describe(counter, "paused_seconds_total", "The time that a pause counter has counted.", "counter"),
		link:       describe(gauge, "link_bytes_per_second", "The speed of the link."),
		lastSample: describe(gauge, "last_sample_timestamp_seconds", "The time of the port's last sample."),
		resolution: describe(gauge, "resolution_seconds", "The sampling interval or refresh time that the peak stands on.", "direction"),
		simulated:  describe(gauge, "simulated", "1 for a port whose counters are made up."),
	})
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		// Two odd names may be spelled alike. Gather then leaves out the second, and returns all the rest.
		families, _ := registry.Gather()
		return families, nil
	})
}

// Describe sends nothing, which spares the registry its checks of each metric against its description.
func (c *collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	view, now := c.latest(), c.now()
	if view == nil {
		return
	}
	if view.Diagnosis != nil && !view.Diagnosis.Stale(now) {
		collectDiagnosis(view.Diagnosis, out)
	}
	for _, h := range view.Hosts {
		for _, p := range h.Ports {
			names := []string{text.Safe(h.Name), text.Safe(p.Device)}
			c.collectPort(p, now, func(f family, value float64, labels ...string) {
				out <- prometheus.MustNewConstMetric(f.desc, f.kind, value, append(names[:2:2], labels...)...)
			})
		}
	}
}

func (c *collector) collectPort(p *live.Port, now time.Time, send func(family, float64, ...string)) {
	send(c.lastSample, float64(p.Last.UnixMilli())/1e3)
	if p.Simulated {
		send(c.simulated, 1)
	}
	link := p.Series[0].LinkBitsPerSecond
	if link > 0 {
		send(c.link, float64(link)/8)
	}
	for _, s := range p.Series {
		switch totals := s.TotalsAt(now); {
		case s == p.Tx || s == p.Rx:
			direction := s.Direction()
			send(c.bytes, totals.Increase, direction)
			if !s.Stale(now) && !math.IsNaN(s.Window.Peak) {
				send(c.peak, s.Window.Peak, direction)
				send(c.resolution, s.Resolution.Seconds(), direction)
			}
			for i := 0; i < len(live.BusyShares) && link > 0; i++ {
				send(c.busy, totals.BusySeconds[i], direction, strconv.FormatFloat(live.BusyShares[i], 'g', -1, 64))
			}
		case s.IsPause():
			send(c.paused, totals.Increase/s.Full(), text.Safe(s.Counter))
		case s.IsTrouble() || s.Group == schema.Corrections && s.Kind != schema.Gauge:
			send(c.events, totals.Increase, text.Safe(s.Counter), string(s.Group))
		}
	}
}
