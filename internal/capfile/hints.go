package capfile

import "github.com/rdmarec/rdmarec/schema"

// Hints let a reader decode one run without the rest of its page, and not
// decode a run that repeats or stands still.
const (
	// Shorter runs are cheap to decode, and hints would make their files much larger.
	leastRowsForHints = 32

	stillFlag, sameTimesFlag = 1, 2
)

// A hint is what is known of a run without its pages.
type hint struct {
	// still is set if the run is known to have one value throughout.
	still bool
	// sameTimes is set if it is known to have the time_ns and read_ns of the run before.
	sameTimes               bool
	firstReadNs, firstValue int64
}

// A hinter makes the hints of a row group's runs.
type hinter struct{ timeNs, readNs []int64 }

func (h *hinter) next(c schema.Columns, start, end int) hint {
	timeNs, readNs, value := c.TimeNs[start:end], c.ReadNs[start:end], c.Value[start:end]
	same := sameValues(timeNs, h.timeNs) && sameValues(readNs, h.readNs)
	if !same {
		h.timeNs, h.readNs = append(h.timeNs[:0], timeNs...), append(h.readNs[:0], readNs...)
	}
	return hint{sameValues(value[1:], value[:len(value)-1]), same, readNs[0], value[0]}
}

// hintsOf returns the hints of a row group's runs, if they are worth their size.
func hintsOf(x *index) (hints []byte) {
	if len(x.runs) == 0 || x.span().Rows < leastRowsForHints*int64(len(x.runs)) {
		return nil
	}
	for _, run := range x.runs {
		var flags int64
		if run.still {
			flags = stillFlag
		}
		if run.sameTimes {
			hints = appendNumbers(hints, flags|sameTimesFlag, run.firstValue)
		} else {
			hints = appendNumbers(hints, flags, run.firstValue, run.firstReadNs)
		}
	}
	return hints
}

// applyHints gives each run its hint.
func applyHints(runs []Run, hints []byte) error {
	n := numbers{rest: hints}
	for i := range runs {
		flags := n.next()
		h := hint{still: flags&stillFlag != 0, sameTimes: flags&sameTimesFlag != 0, firstValue: n.next()}
		switch {
		case !h.sameTimes:
			h.firstReadNs = n.next()
		case i == 0 || runs[i-1].Span != runs[i].Span:
			return errLayout
		default:
			h.firstReadNs = runs[i-1].firstReadNs
		}
		runs[i].hint = h
	}
	if n.bad {
		return errLayout
	}
	return nil
}
