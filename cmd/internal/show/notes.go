package show

import (
	"maps"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/query"
)

var noteLetters = map[query.Note]string{
	query.NoteWrapped: "w", query.NoteReset: "R", query.NoteSaturated: "S", query.NoteGaps: "g", query.NotePartial: "p", query.NoteOverlap: "o",
	query.NoteFalseReading: "F", query.NoteUnknownRate: "u",
	query.NoteSlowRefresh: "f", query.NoteAboveLinkSpeed: "L", query.NoteAssumedKind: "k", query.NoteSimulated: "s",
}

// A noteColumn keeps notes short: what holds for every row goes below the table.
type noteColumn struct {
	common, others []query.Note
	// brief has a letter stand for each note.
	brief bool
}

func newNoteColumn(rows int, notesOf func(row int) []query.Note) *noteColumn {
	counts := map[query.Note]int{}
	for i := range rows {
		for _, note := range notesOf(i) {
			counts[note]++
		}
	}
	c := new(noteColumn)
	for _, note := range slices.Sorted(maps.Keys(counts)) {
		if counts[note] == rows && rows > 1 {
			c.common = append(c.common, note)
		} else {
			c.others = append(c.others, note)
		}
	}
	return c
}

func (c *noteColumn) cell(notes []query.Note) string {
	var words []string
	for _, note := range notes {
		switch {
		case slices.Contains(c.common, note):
		case c.brief:
			words = append(words, noteLetters[note])
		default:
			words = append(words, string(note))
		}
	}
	return strings.Join(words, " ")
}

func (c *noteColumn) footer() (lines []string) {
	if c.brief && len(c.others) > 0 {
		var legend []string
		for _, note := range c.others {
			legend = append(legend, noteLetters[note]+" "+string(note))
		}
		lines = append(lines, "Notes: "+strings.Join(legend, ", ")+".")
	}
	if len(c.common) > 0 {
		lines = append(lines, "Every row: "+strings.Join(noteWords(c.common), ", ")+".")
	}
	return lines
}
