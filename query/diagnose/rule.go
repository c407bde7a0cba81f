package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rdmarec/rdmarec/internal/selector"
	"github.com/rdmarec/rdmarec/internal/units"
	"github.com/rdmarec/rdmarec/internal/usage"
)

// A Rule says when a run is worse than the one before it. [ParseRule] makes one.
type Rule struct {
	text string
	// figure is one of those below, or a glob of counters.
	figure, statistic string
	above, orEqual    bool
	// limit is a share if the measure is one. Else it is in seconds, bytes or plain units.
	limit   float64
	measure measure
	// signed says that the limit is on the change, and not on the value after.
	signed bool
	// prefixed is set for a plain number such as 300G.
	prefixed bool
}

const (
	durationFigure = "duration"
	stepFigure     = "step"
	errorsFigure   = "errors"
)

// A measure is what the unit of a rule's limit measures.
type measure int

const (
	plain measure = iota
	share
	seconds
	byteCount
	byteRate
	plainRate
)

// String returns the rule as it was typed, without the spaces and quotes around it.
func (r Rule) String() string { return r.text }

var (
	typography    = strings.NewReplacer("−", "-", "–", "-", "≥", ">=", "≤", "<=", "\u00a0", " ", "\u202f", " ")
	rulePattern   = regexp.MustCompile(`^([^<>=]+?)\s*([<>])(=?)\s*([-+]?)\s*([^<>=]+)$`)
	figurePattern = regexp.MustCompile(`^(.+)\.((?i:mean|avg|median|delta|min|max|p[0-9]+))$`)
)

// ParseRule reads a figure, < or >, and a limit: duration>+5%, step>250ms, tx_bytes.mean<-10%,
// tx_bytes.p99<300Gb/s or errors>0. A limit with a sign is on the change, and one without on the value after.
func ParseRule(text string) (Rule, error) {
	r := Rule{text: strings.Trim(typography.Replace(text), " \t\r\n'\"‘’“”\ufeff")}
	if err := r.parse(); err != nil {
		return Rule{}, usage.Errorf("cannot read the rule %q: %w", text, err)
	}
	return r, nil
}

func (r *Rule) parse() error {
	parts := rulePattern.FindStringSubmatch(r.text)
	switch signs := strings.Count(r.text, "<") + strings.Count(r.text, ">"); {
	case signs == 0:
		return errors.New("it has no < or >, which a shell takes for itself unless the rule is in quotes, as in 'step>+5%'")
	case signs > 1:
		return errors.New("it has more than one < or >: give each rule by itself")
	case parts == nil:
		return errors.New("want a figure, then < or >, then a limit, as in 'step>+5%'")
	}
	r.figure, r.above, r.orEqual, r.signed = parts[1], parts[2] == ">", parts[3] != "", parts[4] != ""
	if named := figurePattern.FindStringSubmatch(r.figure); named != nil {
		r.figure, r.statistic = named[1], strings.ToLower(named[2])
	}
	switch word := strings.ToLower(r.figure); word {
	case durationFigure, errorsFigure:
		r.figure = word
	case stepFigure, "steps", "step time", "step_time", "step-time":
		r.figure = stepFigure
	}
	if !r.parseLimit(strings.TrimSpace(parts[5])) {
		return fmt.Errorf("%q is no limit: use one like +5%%, -2.5%%, 250ms, 300Gb/s, 20GB or 1000", parts[5])
	}
	if parts[4] == "-" {
		r.limit = -r.limit
	}
	if err := r.checkFigure(); err != nil {
		return err
	}
	return r.checkSign()
}

func (r *Rule) isTime() bool { return r.figure == durationFigure || r.figure == stepFigure }

// parseLimit takes the first kind of quantity that fits: 300G is a plain number, and 20GB no rate.
func (r *Rule) parseLimit(s string) bool {
	if strings.IndexAny(s, "+-") == 0 {
		return false
	}
	if d, ok := units.Time(s); ok && s != "0" {
		r.limit, r.measure = d.Seconds(), seconds
		// 5m is five minutes of a time, and ambiguous of anything else.
		return r.isTime() || !strings.HasSuffix(s, "m")
	}
	for _, kind := range []struct {
		measure measure
		read    func(string) (float64, bool)
	}{{share, units.Share}, {plain, units.Number}, {plainRate, units.Frequency}, {byteCount, units.Size}, {byteRate, units.Speed}} {
		limit, ok := kind.read(s)
		if !ok {
			continue
		}
		if kind.measure == byteRate {
			limit /= 8
		}
		r.limit, r.measure, r.prefixed = limit, kind.measure, strings.ContainsAny(strings.ToLower(s), "kmgt")
		return true
	}
	return false
}

// checkFigure checks that the statistic and the limit suit the figure, and fills in a statistic that was left out.
func (r *Rule) checkFigure() error {
	isRate := r.measure == byteRate || r.measure == plainRate
	switch r.statistic = cmp.Or(map[string]string{"avg": "mean", "p50": "median"}[r.statistic], r.statistic); {
	case r.figure == stepFigure && r.statistic != "" && r.statistic != "median" && r.statistic != "mean" && r.statistic != "p99":
		return errors.New("use step, which is the mean, or step.median or step.p99")
	case (r.figure == durationFigure || r.figure == errorsFigure) && r.statistic != "":
		return fmt.Errorf("%s is one number: drop .%s", r.figure, r.statistic)
	case r.isTime() && r.measure != share && r.measure != seconds:
		return errors.New("a time needs a change such as +5%, or a unit as in 250ms")
	case r.figure == errorsFigure && r.measure != share && r.measure != plain:
		return errors.New("errors is a count, as in errors>0")
	case r.isTime() || r.figure == errorsFigure:
		return nil
	case r.statistic == "" && r.measure == share:
		return fmt.Errorf("want duration, step or errors, or a counter with its statistic: %s.mean, .p99 or .delta", r.figure)
	case r.statistic == "" && isRate:
		r.statistic = "mean"
	case r.statistic == "":
		r.statistic = "delta"
	case r.statistic != "mean" && r.statistic != "p99" && r.statistic != "delta":
		return errors.New("a counter has a .mean, a .p99 and a .delta")
	case r.statistic == "delta" && isRate:
		return errors.New("a delta is an amount, not a rate: use .mean, or a limit such as 20GB")
	case r.statistic != "delta" && (r.measure == byteCount || r.measure == seconds):
		return fmt.Errorf("a %s is a rate: use .delta, or a limit such as 300Gb/s or 1000/s", r.statistic)
	}
	_, err := selector.New("counter", []string{r.figure})
	return err
}

// checkSign takes step>5% for +5%. Elsewhere a percentage with no sign may mean a drop, or a share of the link.
func (r *Rule) checkSign() error {
	if r.measure != share || r.signed {
		return nil
	}
	if r.signed = r.limit == 0 || r.above && (r.isTime() || r.figure == errorsFigure || r.statistic == "delta"); r.signed {
		return nil
	}
	return errors.New("a percentage is a change, and needs its sign: <-10% is a drop of over a tenth, and >+10% a rise")
}
