package live

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/schema"
)

// A Selection says which part of a capture to follow. Its patterns are those of query.Selection.
type Selection struct {
	Hosts, Devices, Counters, Labels []string
	// CatalogFile is the path of the user's own table of counters.
	CatalogFile string
}

// A filter is a selection that has been compiled.
type filter struct {
	hosts, devices, counters *selector.Selector
	labels                   selector.Labels
	catalog                  *catalog.Catalog
}

func newFilter(s Selection) (f filter, err error) {
	if f.hosts, err = selector.NewHosts(s.Hosts); err != nil {
		return f, err
	}
	if f.devices, err = selector.NewDevices(s.Devices); err != nil {
		return f, err
	}
	if f.counters, err = selector.New("counter", s.Counters); err != nil {
		return f, err
	}
	if f.labels, err = selector.NewLabels(s.Labels); err != nil {
		return f, err
	}
	f.catalog, err = catalog.Load(s.CatalogFile)
	return f, err
}

func (f *filter) matches(r *samples.Recording) bool {
	return !r.Foreign && r.Rows > 0 && f.hosts.Match(r.Host, cmp.Or(r.SharedName, r.Host)) && f.labels.Match(r.Labels)
}

// facts returns what is known of a series today, or nil if it is not selected.
func (f *filter) facts(r *samples.Recording, s schema.Series) *schema.Series {
	f.catalog.Apply(&s)
	names := []string{s.Counter}
	if direction := s.Direction(); direction != "" { // an interface's bytes serve as a port's
		names = append(names, direction+"_bytes")
	}
	if !f.devices.Match(s.Device) || !f.counters.Match(names...) {
		return nil
	}
	if i := slices.IndexFunc(r.Ports, func(p schema.Port) bool { return p.Device == s.Device }); i >= 0 && (s.Group == "" || s.Unit == "") {
		catalog.Complete(r.Ports[i].Driver, &s)
	}
	return &s
}

// whyNothing says why nothing of a capture is selected. That is no failure, as more hosts may join.
func (f *filter) whyNothing(set *samples.Set) error {
	var hosts, devices, counters []string
	for _, r := range set.Recordings {
		if r.Foreign {
			continue
		}
		hosts = append(hosts, r.Host)
		for _, s := range r.Series {
			devices, counters = append(devices, s.Device), append(counters, f.catalog.Rename(s.Counter))
		}
	}
	if len(hosts) == 0 {
		return errors.New("another program wrote these files: only what rdmarec record writes can be followed")
	}
	distinct := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	return cmp.Or(f.hosts.Check(distinct(hosts)), f.devices.Check(distinct(devices)), f.counters.Check(distinct(counters)),
		errors.New("no recording has selected counters yet"))
}
