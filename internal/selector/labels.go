package selector

import (
	"maps"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/usage"
)

// Labels selects recordings by their labels. It has a selector for each key, and all must match.
type Labels []*Selector

// NewLabels compiles patterns of the form KEY=GLOB.
func NewLabels(globs []string) (Labels, error) {
	byKey := map[string][]string{}
	for _, glob := range globs {
		key, _, ok := strings.Cut(strings.TrimPrefix(glob, "!"), "=")
		if !ok {
			return nil, usage.Errorf("label %q has no value: use KEY=VALUE, or KEY='*' for any", glob)
		}
		byKey[key] = append(byKey[key], glob)
	}
	var all Labels
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		one, err := New("label", byKey[key])
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

// Match reports whether a recording with these labels is selected.
func (l Labels) Match(labels map[string]string) bool {
	var pairs []string
	for key, value := range labels {
		pairs = append(pairs, key+"="+value)
	}
	return !slices.ContainsFunc(l, func(s *Selector) bool { return !s.Match(pairs...) })
}
