package top

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// A place is a host, or a port if it has a device. The zero value stands for all hosts.
type place struct{ host, device string }

// A row sums up a port or a host. It holds no figure of a stale series.
type row struct {
	place
	name string
	// absent, if set, stands in the place of all figures.
	absent string
	tx, rx *live.Series
	// pause, congestion and errors are the counters of each sort that rose most, or nil if it has none.
	pause, congestion, errors *live.Series
	notes                     []string
	concern                   concern
}

// A concern says how much a row asks for attention.
type concern int

const (
	over concern = iota
	calm
	congested
	faulty
	stale
	named
)

func newRow(v *live.View, h *live.Host, ports []*live.Port, at place, now time.Time) *row {
	r := &row{place: at, name: strings.TrimSpace(text.Safe(at.host + " " + at.device)), concern: calm}
	fresh := h.Freshness
	if at.device != "" {
		fresh = ports[0].Freshness
	}
	switch age := now.Sub(fresh.Last).Round(time.Second); {
	case h.Ended:
		r.absent, r.concern = "ended "+max(age, 0).String()+" ago", over
		return r
	case fresh.Stale(now):
		r.absent, r.concern = "stale: no sample for "+age.String(), stale
		return r
	}
	if at.device == "" {
		ports = lists.Filter(ports, func(p *live.Port) bool { return !p.Repeats })
	}
	r.tx = live.Sum(lists.Map(ports, func(p *live.Port) *live.Series { return p.Tx }), now)
	r.rx = live.Sum(lists.Map(ports, func(p *live.Port) *live.Series { return p.Rx }), now)
	r.addFindings(v, now)
	r.addPortStates(ports, now)
	r.addTrouble(ports, now)
	if h.Behind > 0 {
		r.note(calm, h.Behind.Round(time.Second).String()+" behind")
	} else if h.Behind < 0 {
		r.note(calm, h.Behind.Abs().Round(time.Second).String()+" ahead")
	}
	return r
}

func (r *row) note(c concern, note string) {
	if r.concern = max(r.concern, c); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func findingsOf(v *live.View, now time.Time) []diagnose.Finding {
	if v.Diagnosis == nil || v.Diagnosis.Stale(now) {
		return nil
	}
	return v.Diagnosis.Findings
}

func (r *row) addFindings(v *live.View, now time.Time) {
	for _, f := range findingsOf(v, now) {
		port := diagnose.Port{Host: r.host, Device: r.device}
		if !slices.Contains(f.Hosts, r.host) || r.device != "" && len(f.Ports) > 0 && !slices.Contains(f.Ports, port) {
			continue
		}
		if verdict.Accuses(&f) {
			r.note(named, verdict.Tag(&f))
		} else {
			r.note(calm, verdict.Tag(&f))
		}
	}
}

func (r *row) addPortStates(ports []*live.Port, now time.Time) {
	for _, p := range ports {
		subject := ""
		if r.device == "" {
			subject = text.Safe(p.Device) + " "
		}
		if p.Stale(now) {
			r.note(stale, subject+"stale")
		} else if p.State == "DOWN" {
			r.note(calm, subject+"down")
		}
	}
}

func (r *row) addTrouble(ports []*live.Port, now time.Time) {
	r.pause, r.congestion, r.errors = live.Trouble(ports, now)
	if live.MinuteCount(r.errors) > 0 {
		r.note(faulty, text.Safe(r.errors.Counter))
	}
	if live.Share(r.pause) > 0 || live.Mean(r.congestion) > 0 {
		r.concern = max(r.concern, congested)
	}
}

// An order puts the rows with the highest figure first, and keeps the order of names among equals.
type order struct {
	name   string
	figure func(*row) float64
}

var orders = []order{
	{"trouble", func(r *row) float64 { return float64(r.concern) }},
	{"name", func(*row) float64 { return 0 }},
	{"tx", func(r *row) float64 { return live.Mean(r.tx) }},
	{"tx peak", func(r *row) float64 { return live.Peak(r.tx) }},
	{"rx", func(r *row) float64 { return live.Mean(r.rx) }},
	{"rx peak", func(r *row) float64 { return live.Peak(r.rx) }},
	{"pauses", func(r *row) float64 { return live.Share(r.pause) }},
	{"congestion", func(r *row) float64 { return live.Mean(r.congestion) }},
	{"errors", func(r *row) float64 { return live.MinuteCount(r.errors) }},
}

// mostPortRows is how many ports have a row each, unless the user says otherwise.
const mostPortRows = 16

func countPorts(v *live.View) (n int) {
	for _, h := range v.Hosts {
		n += len(h.Ports)
	}
	return n
}

// byHost reports whether each row is a host.
func (c *choices) byHost(v *live.View) bool {
	ports := countPorts(v)
	many := ports > mostPortRows && len(v.Hosts) > 1 && ports > len(v.Hosts)
	return c.opened == place{} && many != c.otherRows
}

// rows returns the rows that the user has chosen, in their order.
func (c *choices) rows(v *live.View, now time.Time) (rows []*row) {
	byHost := c.byHost(v)
	for _, h := range v.Hosts {
		if byHost {
			rows = append(rows, newRow(v, h, h.Ports, place{host: h.Name}, now))
			continue
		}
		for _, p := range c.portsOf(h) {
			rows = append(rows, newRow(v, h, []*live.Port{p}, place{h.Name, p.Device}, now))
		}
	}
	if c.opened == (place{}) {
		rows = lists.Filter(rows, func(r *row) bool { return c.passes(r.name + " " + strings.Join(r.notes, " ")) })
	}
	figure := orders[c.order].figure
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(figure(b), figure(a)) })
	return rows
}

// portsOf returns those ports of a host that lie in what is opened.
func (c *choices) portsOf(h *live.Host) []*live.Port {
	return lists.Filter(h.Ports, func(p *live.Port) bool {
		return c.opened == place{} || c.opened.host == h.Name && (c.opened.device == "" || c.opened.device == p.Device)
	})
}

func (c *choices) passes(name string) bool {
	return strings.Contains(strings.ToLower(name), strings.ToLower(c.filter))
}
