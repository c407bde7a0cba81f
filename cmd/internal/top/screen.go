package top

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gdamore/tcell/v3"
	"github.com/gdamore/tcell/v3/color"
	"github.com/rivo/uniseg"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/lists"
)

// A Screen shows views on the terminal.
type Screen struct {
	terminal tcell.Screen
	now      func() time.Time
	choices
	overlay overlay
	typing  bool
	trails  []trail

	// view is the one that shows. It and the time stand still from pausedAt on, if that is set.
	view     *live.View
	pausedAt time.Time

	// Of the body, room lines show, from the one numbered scrolled on. The cursor is on the line numbered at.
	body               []line
	room, scrolled, at int
	cursor             place
}

// Open takes over the terminal, until [Screen.Close]. The views' figures cover the window.
func Open(window time.Duration) (*Screen, error) {
	terminal, err := tcell.NewScreen()
	if err == nil {
		err = terminal.Init()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the terminal: %w: add | cat for plain tables", err)
	}
	for i, ascii := range "__--==#" { // for a locale without UTF-8
		terminal.RegisterRuneFallback(levels[i], string(ascii))
	}
	terminal.RegisterRuneFallback('…', "~")
	terminal.RegisterRuneFallback('µ', "u")
	return &Screen{terminal: terminal, now: time.Now, choices: choices{window: window}}, nil
}

// Close restores the terminal. Any goroutine may call it, any number of times.
func (s *Screen) Close() { s.terminal.Fini() }

// Run draws the latest view, which may be nil at first, until the user quits or ctx ends. Changed says that there is a new one.
func (s *Screen) Run(ctx context.Context, latest func() *live.View, changed <-chan struct{}) error {
	ticker := time.NewTicker(time.Second) // ages go on when no view comes
	defer ticker.Stop()
	for {
		if s.pausedAt.IsZero() {
			s.view = latest()
		}
		s.draw()
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-ticker.C:
		case event, open := <-s.terminal.EventQ():
			switch event := event.(type) {
			case *tcell.EventKey:
				if s.press(event) {
					return nil
				}
			case *tcell.EventResize:
				s.terminal.Sync()
			case *tcell.EventError:
				return fmt.Errorf("cannot read the terminal: %w", event)
			}
			if !open {
				return errors.New("the terminal has closed")
			}
		}
	}
}

func (s *Screen) draw() {
	width, height := s.terminal.Size()
	lines, cursor := s.lines(width, height)
	s.terminal.Clear()
	for y, l := range lines {
		x := 0
		for i, part := range l.spans {
			look := lookOf(part.style).Reverse(y == cursor && i == 0)
			s.terminal.PutStrStyled(x, y, part.text, look)
			x += uniseg.StringWidth(part.text)
		}
	}
	s.terminal.Show()
}

// lookOf takes colours from the terminal's own palette. Under NO_COLOR, tcell leaves them out.
func lookOf(s style) tcell.Style {
	look := tcell.StyleDefault
	switch s {
	case strong:
		return look.Bold(true)
	case faint:
		return look.Dim(true)
	case heading:
		return look.Bold(true).Underline(true)
	case sent:
		return look.Foreground(color.Green)
	case received:
		return look.Foreground(color.Teal)
	case warning:
		return look.Foreground(color.Olive).Bold(true)
	case alarm:
		return look.Foreground(color.Red).Bold(true)
	}
	return look
}

// lines returns all that shows, and the number of the line with the cursor, or -1.
func (s *Screen) lines(width, height int) (lines []line, cursor int) {
	if s.view == nil {
		return []line{say(faint, "Waiting for the first samples. q quits.")}, -1
	}
	now := s.pausedAt
	if now.IsZero() {
		now = s.now()
	}
	p := s.page(s.view, now, width)
	if !s.pausedAt.IsZero() {
		p.title.spans = slices.Insert(p.title.spans, 1, span{"PAUSED ", alarm})
	}
	lines, s.body = []line{p.title}, p.body
	switch s.overlay {
	case helpOverlay:
		s.body = lists.Map(help, func(words string) line { return say(plain, words) })
	case findingsOverlay:
		s.body = slices.Concat(p.remarks...)
	default:
		lines = append(append(lines, fitRemarks(p.remarks, max(height/4, height-len(p.body)-4, 3))...), line{}, p.heading)
	}
	s.room, cursor = max(height-len(lines)-1, 1), -1
	if s.overlay == noOverlay {
		if at := slices.IndexFunc(s.body, func(l line) bool { return l.place == s.cursor }); at >= 0 && s.cursor != (place{}) {
			s.at = at
		}
		s.at = max(min(s.at, len(s.body)-1), 0)
		s.scrolled = min(max(s.scrolled, s.at-s.room+1), s.at)
	}
	s.scrolled = max(min(s.scrolled, len(s.body)-s.room), 0)
	if s.overlay == noOverlay && len(s.body) > 1 {
		cursor = len(lines) + s.at - s.scrolled
	}
	shown := s.body[s.scrolled:min(s.scrolled+s.room, len(s.body))]
	return slices.Concat(lines, shown, make([]line, s.room-len(shown)), []line{s.footer(len(shown))}), cursor
}

// fitRemarks keeps whole sentences to a number of lines, and counts those that it leaves out.
func fitRemarks(remarks [][]line, most int) (lines []line) {
	if all := slices.Concat(remarks...); len(all) <= most {
		return all
	}
	for len(lines)+len(remarks[0]) < most {
		lines, remarks = append(lines, remarks[0]...), remarks[1:]
	}
	return append(lines, say(warning, fmt.Sprintf("%d more: press f", len(remarks))))
}

func (s *Screen) footer(shown int) line {
	if s.typing {
		return say(strong, "/"+text.Safe(s.filter)+"_")
	}
	var parts []string
	if shown < len(s.body) {
		parts = append(parts, fmt.Sprintf("%d-%d of %d", s.scrolled+1, s.scrolled+shown, len(s.body)))
	}
	switch {
	case s.overlay != noOverlay:
		return say(faint, strings.Join(append(parts, "Esc back", "q quit"), "  "))
	case s.opened == place{}:
		parts = append(parts, "? help", "q quit", "Enter open")
	default:
		parts = append(parts, "? help", "q quit", "Esc back")
	}
	filter := "/ filter"
	if s.filter != "" {
		filter += ": " + text.Safe(s.filter)
	}
	return say(faint, strings.Join(append(parts, "s sort: "+orders[s.order].name, filter, "p pause"), "  "))
}
