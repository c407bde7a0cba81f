// Package selector matches names against the globs of --device, --counter and
// their like, in one way for recording and for reading.
package selector

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rdmarec/rdmarec/internal/usage"
)

// A Selector holds the patterns of one flag. One without patterns matches all.
type Selector struct {
	noun             string
	include, exclude []pattern
	byParent         bool
}

type pattern struct {
	// A name that equals text, or the whole list that text came in, always matches.
	text, list string
	glob       *regexp.Regexp
}

// maxPatternBytes is what Linux allows one argument.
const maxPatternBytes = 128 << 10

// New compiles globs of *, ?, [a-f] and numbers such as [0-15,20]. Those that
// start with ! exclude. The noun names what they select in errors.
func New(noun string, globs []string) (*Selector, error) {
	s := &Selector{noun: noun}
	for _, text := range globs {
		body, excludes := strings.CutPrefix(text, "!")
		if err := s.add(pattern{text: body, list: body}, excludes, body, ""); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// NewHosts is like New, but also takes Slurm's host lists: node[01-16],login1.
// As Slurm leaves out the domain, node01 matches node01.example.org too.
func NewHosts(lists []string) (*Selector, error) {
	s := &Selector{noun: "host"}
	for _, list := range lists {
		list, excludesAll := strings.CutPrefix(list, "!")
		for _, item := range items(list) {
			item, excludes := strings.CutPrefix(item, "!")
			domain := `(?:\.[^0-9].*)?`
			if strings.ContainsAny(item, "*?") {
				domain = ""
			}
			if err := s.add(pattern{text: item, list: list}, excludesAll || excludes, item, domain); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

var ncclPort = regexp.MustCompile(`:([0-9]+|\*|\[[-0-9,]+\])$`)

// NewDevices is like New, but a pattern that matches a device also matches what
// lies under it: its ports, and their per-QP sets. It also takes lists as
// NCCL_IB_HCA has them: mlx5_0:1,mlx5_1:1, after an optional ^ and =.
func NewDevices(lists []string) (*Selector, error) {
	s := &Selector{noun: "device", byParent: true}
	for _, list := range lists {
		list, excludesAll := strings.CutPrefix(list, "!")
		list, ncclExcludes := strings.CutPrefix(list, "^")
		list, exact := strings.CutPrefix(list, "=")
		for _, item := range items(list) {
			item, excludes := strings.CutPrefix(item, "!")
			device, port := item, ""
			if at := ncclPort.FindStringIndex(item); at != nil {
				device, port = item[:at[0]], "[:/]"+item[at[0]+1:] // an interface may be named eth0:1
			}
			if ncclExcludes && !exact && device != "" {
				device += "*" // to NCCL, a name without = is a prefix
			}
			if err := s.add(pattern{text: item, list: list}, excludesAll || ncclExcludes || excludes, device+port, ""); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

// items forgives spaces around commas, and a comma too many.
func items(list string) []string {
	var found []string
	for _, item := range splitList(list) {
		if trimmed := strings.TrimSpace(item); strings.HasSuffix(trimmed, `\`) {
			found = append(found, item)
		} else if trimmed != "" {
			found = append(found, trimmed)
		}
	}
	if len(found) == 0 {
		return []string{list}
	}
	return found
}

// add compiles a glob that the regular expression suffix follows.
func (s *Selector) add(p pattern, excludes bool, glob, suffix string) error {
	if len(p.list) > maxPatternBytes {
		return usage.Errorf("a %s pattern is over %d KiB long: give several shorter ones", s.noun, maxPatternBytes>>10)
	}
	expr, err := expression(glob)
	if err == nil {
		p.glob, err = regexp.Compile("^(?s:" + expr + suffix + ")$")
	}
	switch {
	case err != nil || glob == "":
		return usage.Errorf(`%s %q is no name or pattern: use *, ? and rising numbers such as [0-15,20], a leading ! to exclude, and \ before a sign that is meant as it stands`, s.noun, p.text)
	case excludes:
		s.exclude = append(s.exclude, p)
	default:
		s.include = append(s.include, p)
	}
	return nil
}

// Match reports whether a thing that goes by any of these names is selected.
func (s *Selector) Match(names ...string) bool {
	return (len(s.include) == 0 || s.anyMatches(s.include, names)) && !s.anyMatches(s.exclude, names)
}

// Includes reports whether any pattern includes, and not just excludes.
func (s *Selector) Includes() bool { return len(s.include) > 0 }

// Named reports whether the thing is selected by a pattern, not just by default.
func (s *Selector) Named(names ...string) bool {
	return s.Includes() && s.Match(names...)
}

// Spells reports whether a pattern that includes the name also spells its start, as gpu* does and * does not.
func (s *Selector) Spells(name string) bool {
	return slices.ContainsFunc(s.include, func(p pattern) bool { return strings.IndexAny(p.text, "*?") != 0 && p.glob.MatchString(name) })
}

// Check returns an error, with the nearest names, if a pattern that includes
// matches none of the names, or if the patterns together leave none.
func (s *Selector) Check(names []string) error {
	for _, p := range s.include {
		if !s.anyMatches([]pattern{p}, names) {
			return usage.Errorf("no %s matches %q: %s", s.noun, p.text, suggest(p.text, names))
		}
	}
	if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return s.Match(name) }) {
		return usage.Errorf("every %s is excluded: drop a pattern that starts with !", s.noun)
	}
	return nil
}

func (s *Selector) anyMatches(patterns []pattern, names []string) bool {
	for _, p := range patterns {
		for _, name := range names {
			for {
				if name == p.text || name == p.list || p.glob.MatchString(name) {
					return true
				}
				slash := strings.LastIndexByte(name, '/')
				if !s.byParent || slash < 0 {
					break
				}
				name = name[:slash]
			}
		}
	}
	return false
}

func suggest(wanted string, names []string) string {
	if len(names) == 0 {
		return "there is none"
	}
	const most = 3
	nearest := Nearest(wanted, names, most)
	if len(nearest) == 1 {
		return "there is only " + Quoted(nearest)
	}
	return "the nearest are " + Quoted(nearest)
}

// Quoted lists names for an error.
func Quoted(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return strings.Join(quoted, ", ")
}

// Nearest returns up to n of the names, those most like wanted first.
func Nearest(wanted string, names []string, n int) []string {
	wanted = strings.ToLower(strings.Trim(wanted, "*"))
	distance := make(map[string]int, len(names))
	var distinct []string
	for _, name := range names {
		if _, seen := distance[name]; seen {
			continue
		}
		distinct = append(distinct, name)
		distance[name] = 0
		if lower := strings.ToLower(name); !strings.Contains(lower, wanted) {
			distance[name] = levenshtein.ComputeDistance(wanted, lower)
		}
	}
	slices.SortFunc(distinct, func(a, b string) int {
		return cmp.Or(distance[a]-distance[b], len(a)-len(b), strings.Compare(a, b))
	})
	return distinct[:min(n, len(distinct))]
}
