package catalog

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rdmarec/rdmarec/schema"
)

// meanings gives, for each word in words.txt, what it says of a counter.
var meanings = sync.OnceValue(func() map[string]wordMeaning {
	all := map[string]wordMeaning{}
	for columns, words := range rows("words.txt", 2) {
		for _, word := range words {
			all[word] = wordMeaning{columns[0], columns[1]}
		}
	}
	return all
})

type wordMeaning struct{ role, value string }

var (
	// wordForm splits rx_prio3_pause, RcResend and RxECNMrkd alike.
	wordForm = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+s?|[0-9]+`)
	// phrases gives one word for several that mean it.
	phrases = strings.NewReplacer(" time out ", " timeout ", " time outs ", " timeout ", " timed out ", " timeout ",
		" max retry exceeded ", " error ", " retry exceeded ", " error ", " retries exceeded ", " error ",
		" out of sequence ", " error ", " out of buffer ", " error ")
	// capitalsEnd finds the place between ECN and Mrkd, but none in CNPs.
	capitalsEnd = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	// queueForm matches ethtool's names for one queue: rx3_, tx_queue_3_, [3]: and the like.
	queueForm = regexp.MustCompile(`^eth\.(\[\d|(\w+_)?(rx|tx|ch|rq|sq|cq|q|queue|ring|vf)q?[-_# ]?\d)`)
)

func wordsOf(name string) []string {
	words := wordForm.FindAllString(capitalsEnd.ReplaceAllString(name, "${1}_$2"), -1)
	return strings.Fields(phrases.Replace(" " + strings.ToLower(strings.Join(words, " ")) + " "))
}

// guess returns the group and unit that a name makes plain, and else none: a
// wrong group would make a false finding.
func guess(name string) (group schema.Group, unit schema.Unit) {
	words := wordsOf(name)
	says := func(role, value string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return meanings()[word] == wordMeaning{role, value} })
	}
	unit = unitOf(words)
	isTime := unit != "" && unit != schema.Bytes && unit != schema.Packets
	switch {
	case says("level", ""), isTime && says("group", "timeout"):
		return "", ""
	case says("doubt", ""), queueForm.MatchString(name): // a queue's count is also in its interface's
		return "", unit
	case says("group", "error"), says("group", "timeout"):
		return schema.Errors, unit
	case says("group", "congestion"):
		return schema.Congestion, unit
	}
	return "", unit
}

// unitOf reads the last word. In rx_64_bytes and sent_to_us it is no unit.
func unitOf(words []string) schema.Unit {
	for len(words) > 0 && meanings()[words[len(words)-1]].role == "suffix" {
		words = words[:len(words)-1]
	}
	if len(words) < 2 {
		return ""
	}
	before, last := words[len(words)-2], meanings()[words[len(words)-1]]
	isSize := last.value == string(schema.Bytes) && len(before) > 1 && before[0] <= '9'
	if last.role != "unit" || isSize || before == "to" || before == "for" {
		return ""
	}
	return schema.Unit(last.value)
}
