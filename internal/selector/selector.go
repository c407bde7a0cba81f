// Package selector matches names against the globs of --device, --counter and
// their like, in one way for recording and for reading.
package selector

import (
	"cmp"
	"errors"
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
	text string
	glob *regexp.Regexp
}

// New compiles globs of *, ? and [...], of which those that start with !
// exclude. The noun names what they select in errors.
func New(noun string, globs []string) (*Selector, error) {
	s := &Selector{noun: noun}
	for _, text := range globs {
		body, excludes := strings.CutPrefix(text, "!")
		glob, err := compile(body)
		if err != nil || body == "" {
			return nil, usage.Errorf(`%s %q is no name or pattern: use *, ? and [0-9], and \ before one that is meant as it stands`, noun, text)
		}
		if excludes {
			s.exclude = append(s.exclude, pattern{body, glob})
		} else {
			s.include = append(s.include, pattern{body, glob})
		}
	}
	return s, nil
}

// NewDevices is like New, but a pattern that matches a device also matches
// what lies under it: its ports, and their per-QP sets.
func NewDevices(globs []string) (*Selector, error) {
	s, err := New("device", globs)
	if err == nil {
		s.byParent = true
	}
	return s, err
}

// compile does not use path.Match, whose * stops at the / in a port's name.
func compile(glob string) (*regexp.Regexp, error) {
	var expr strings.Builder
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '*':
			expr.WriteString(".*")
		case c == '?':
			expr.WriteByte('.')
		case c == '[':
			class, _, closed := strings.Cut(glob[i+1:], "]")
			if !closed {
				return nil, errors.New("no closing bracket")
			}
			i += len(class) + 1
			if rest, negated := strings.CutPrefix(class, "!"); negated {
				class = "^" + rest
			}
			expr.WriteString("[" + strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace(class) + "]")
		case c == '\\' && i+1 < len(glob):
			i++
			fallthrough
		default:
			expr.WriteString(regexp.QuoteMeta(glob[i : i+1]))
		}
	}
	return regexp.Compile("^(?s:" + expr.String() + ")$")
}

// Match reports whether a thing that goes by any of these names is selected.
func (s *Selector) Match(names ...string) bool {
	return (len(s.include) == 0 || s.anyMatches(s.include, names)) && !s.anyMatches(s.exclude, names)
}

// Named reports whether the thing is selected by a pattern, not just by default.
func (s *Selector) Named(names ...string) bool {
	return len(s.include) > 0 && s.Match(names...)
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
				if name == p.text || p.glob.MatchString(name) {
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
