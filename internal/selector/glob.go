package selector

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// expression turns a glob into a regular expression. It does not use
// path.Match, whose * stops at the / in a port's name.
func expression(glob string) (string, error) {
	var expr strings.Builder
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '*':
			expr.WriteString(".*")
		case c == '?':
			expr.WriteByte('.')
		case c == '[':
			inside, _, closed := strings.Cut(glob[i+1:], "]")
			if !closed {
				return "", errors.New("no closing bracket")
			}
			i += len(inside) + 1
			part, err := bracket(inside)
			if err != nil {
				return "", err
			}
			expr.WriteString(part)
		case c == '\\' && i+1 < len(glob):
			i++
			fallthrough
		default:
			expr.WriteString(regexp.QuoteMeta(glob[i : i+1]))
		}
	}
	return expr.String(), nil
}

var numberList = regexp.MustCompile(`^ *[0-9]+(-[0-9]+)?( *, *[0-9]+(-[0-9]+)?)* *$`)

// bracket reads [0-15,20] as numbers, as Slurm does, and anything else as a
// glob's set of characters. Where both readings fit, as in [1-8], they agree.
// Digits alone, as in [135], stay a set: Slurm writes no brackets for one host.
func bracket(inside string) (string, error) {
	if numberList.MatchString(inside) && strings.ContainsAny(inside, ",-") {
		return numbers(inside)
	}
	if rest, negated := strings.CutPrefix(inside, "!"); negated {
		if numberList.MatchString(rest) && longRange.MatchString(rest) {
			return "", errors.New("numbers cannot be negated")
		}
		inside = "^" + rest
	}
	return "[" + strings.NewReplacer(`\`, `\\`, `[`, `\[`).Replace(inside) + "]", nil
}

var longRange = regexp.MustCompile(`-[0-9]{2}`)

// numbers matches a list of ranges without expanding it, so [0-999999999999]
// costs as little as [0-9]. A range's first number gives its least width: 08-10
// is 08, 09 and 10.
func numbers(list string) (string, error) {
	var choices []string
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 60)
		last, errLast := strconv.ParseUint(to, 10, 60)
		if errFirst != nil || errLast != nil || first > last {
			return "", errors.New("a range must rise")
		}
		// Each turn takes the largest aligned block that fits: 200 to 299 is 2[0-9]{2}.
		for first <= last {
			digits := fmt.Sprintf("%0*d", len(from), first)
			free, block := 0, uint64(1)
			for free < len(digits) && first%(block*10) == 0 && first+block*10-1 <= last {
				free, block = free+1, block*10
			}
			choices = append(choices, digits[:len(digits)-free]+strings.Repeat("[0-9]", free))
			first += block
		}
	}
	return "(?:" + strings.Join(choices, "|") + ")", nil
}

// splitList splits at the commas that are neither in brackets nor escaped.
func splitList(list string) []string {
	var items []string
	start, inBracket := 0, false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '[' || c == ']':
			inBracket = c == '['
		case inBracket:
		case c == '\\':
			i++
		case c == ',':
			items, start = append(items, list[start:i]), i+1
		}
	}
	return append(items, list[start:])
}
