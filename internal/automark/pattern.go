package automark

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxName is in bytes.
const maxName = 200

// A Pattern finds the name of a phase in a line. It serves one [Watcher].
type Pattern struct {
	expression *regexp.Regexp
	// needs are texts of which a match holds at least one, in lower case if
	// anyCase is set. Looking for them is far faster than the expression.
	needs   [][]byte
	anyCase bool
	lowered []byte
}

// Compile reads a regular expression in Go's syntax.
func Compile(expression string) (*Pattern, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("%s in `%s`: write RE2, which has no look-around or back-references, and a \\ before a literal ( [ * + or ?", bad.Code, bad.Expr)
	}
	p := &Pattern{}
	if p.expression, err = regexp.Compile(expression); err != nil {
		return nil, err
	}
	for _, text := range p.neededTexts(tree) {
		if p.anyCase {
			text = strings.ToLower(text)
		}
		p.needs = append(p.needs, []byte(text))
	}
	return p, nil
}

// neededTexts returns nil if a match may hold any text.
func (p *Pattern) neededTexts(tree *syntax.Regexp) (texts []string) {
	switch tree.Op {
	case syntax.OpLiteral:
		if !slices.ContainsFunc(tree.Rune, func(r rune) bool { return r > unicode.MaxASCII }) {
			p.anyCase = p.anyCase || tree.Flags&syntax.FoldCase != 0
			return []string{string(tree.Rune)}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return p.neededTexts(tree.Sub[0])
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if other := p.neededTexts(part); shortest(other) > shortest(texts) {
				texts = other
			}
		}
	case syntax.OpAlternate:
		for _, part := range tree.Sub {
			other := p.neededTexts(part)
			if other == nil {
				return nil
			}
			texts = append(texts, other...)
		}
	}
	return texts
}

func shortest(texts []string) int {
	if texts == nil {
		return 0
	}
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

// find returns the first group that took part in the match and is not blank,
// or else the whole match. It returns "" if there is no match.
func (p *Pattern) find(line []byte) string {
	if !p.mayMatch(line) {
		return ""
	}
	groups := p.expression.FindSubmatch(line)
	if groups == nil {
		return ""
	}
	for _, group := range groups[1:] {
		if found := name(group); found != "" {
			return found
		}
	}
	return name(groups[0])
}

func (p *Pattern) mayMatch(line []byte) bool {
	if p.needs == nil {
		return true
	}
	if p.anyCase {
		p.lowered = append(p.lowered[:0], line...)
		line = p.lowered
		for i, b := range line {
			if b >= utf8.RuneSelf { // such as the Kelvin sign, which matches k
				return true
			}
			if b-'A' < 26 {
				line[i] = b + 'a' - 'A'
			}
		}
	}
	return holdsAny(line, p.needs)
}

func holdsAny(text []byte, words [][]byte) bool {
	for _, word := range words {
		if bytes.Contains(text, word) {
			return true
		}
	}
	return false
}

// name makes any bytes fit to be a mark's name.
func name(text []byte) string {
	text = bytes.TrimSpace(text)
	return strings.TrimSpace(strings.ToValidUTF8(string(text[:min(len(text), maxName)]), "\uFFFD"))
}
