package top

import (
	"slices"
	"time"

	"github.com/gdamore/tcell/v3"
)

var help = []string{
	"Keys",
	"  up, down, k, j    move; also PgUp, PgDn, Home and End",
	"  Enter, right      open a host or a port, with all its moving counters",
	"  Esc, left         go back, or drop the filter",
	"  s, S              sort by the next column, or by the one before",
	"  /                 filter the rows, or the counters of what is open",
	"  Tab               a row for each port, or for each host",
	"  f                 show all findings",
	"  space, p          pause",
	"  ?, h              this help",
	"  q, Ctrl-C         quit",
	"",
	"Columns",
	"  TX, RX            the mean rate in bits a second; of a host, its ports' sum",
	"  PEAK              the highest rate between two samples, of any one port",
	"  LINK              the mean as a share of the link",
	"  bars              each second's mean, on one scale for all rows",
	"  PAUSE             the share of the time that the most paused counter counts",
	"  CNG/s             the rate of the busiest counter of congestion",
	"  ERR               the most that an error counter rose in the last minute",
	"  -                 not recorded, or not known",
}

// An overlay is shown in the place of the table.
type overlay int

const (
	noOverlay overlay = iota
	helpOverlay
	findingsOverlay
)

// A trail is where the user was before opening a place.
type trail struct {
	opened, cursor place
	filter         string
}

// press acts on a key, and reports whether it asks to quit.
func (s *Screen) press(key *tcell.EventKey) (quit bool) {
	word := ""
	if key.Key() == tcell.KeyRune && key.Modifiers()&(tcell.ModCtrl|tcell.ModAlt) == 0 {
		word = key.Str()
	}
	is := func(special tcell.Key, words ...string) bool {
		return key.Key() == special || slices.Contains(words, word)
	}
	const none = tcell.Key(-1)
	switch {
	case is(tcell.KeyCtrlC):
		return true
	case is(tcell.KeyCtrlL):
		s.terminal.Sync()
	case s.typing:
		s.typeFilter(key.Key(), word)
	case is(none, "q"):
		return true
	case is(tcell.KeyUp, "k"):
		s.move(-1)
	case is(tcell.KeyDown, "j"):
		s.move(1)
	case is(tcell.KeyPgUp):
		s.move(-s.room)
	case is(tcell.KeyPgDn):
		s.move(s.room)
	case is(tcell.KeyHome, "g"):
		s.move(-len(s.body))
	case is(tcell.KeyEnd, "G"):
		s.move(len(s.body))
	case s.overlay != noOverlay:
		s.show(noOverlay)
	case is(tcell.KeyF1, "?", "h"):
		s.show(helpOverlay)
	case is(none, "f"):
		s.show(findingsOverlay)
	case is(none, " ", "p"):
		if s.pausedAt.IsZero() {
			s.pausedAt = s.now()
		} else {
			s.pausedAt = time.Time{}
		}
	case is(none, "s"):
		s.order = (s.order + 1) % len(orders)
	case is(none, "S"):
		s.order = (s.order + len(orders) - 1) % len(orders)
	case is(none, "/"):
		s.typing = true
	case is(tcell.KeyTab):
		s.otherRows = !s.otherRows
	case is(tcell.KeyEnter), is(tcell.KeyRight):
		s.open()
	case is(tcell.KeyEsc), is(tcell.KeyLeft), is(tcell.KeyBackspace):
		s.back()
	}
	return false
}

func (s *Screen) typeFilter(key tcell.Key, word string) {
	switch runes := []rune(s.filter); key {
	case tcell.KeyEnter:
		s.typing = false
	case tcell.KeyEsc:
		s.typing, s.filter = false, ""
	case tcell.KeyBackspace:
		s.filter = string(runes[:max(len(runes)-1, 0)])
	default:
		s.filter += word
	}
}

// move takes the cursor to another line. From then on it stays with that line's place when the order changes.
func (s *Screen) move(lines int) {
	if s.overlay != noOverlay {
		s.scrolled += lines
	} else if len(s.body) > 0 {
		s.at = min(max(s.at+lines, 0), len(s.body)-1)
		s.cursor = s.body[s.at].place
	}
}

func (s *Screen) show(o overlay) { s.overlay, s.scrolled = o, 0 }

func (s *Screen) open() {
	if s.at >= len(s.body) {
		return
	}
	if to := s.body[s.at].place; to != (place{}) && to != s.opened {
		s.trails = append(s.trails, trail{s.opened, to, s.filter})
		s.opened, s.cursor, s.filter, s.at = to, place{}, "", 0
	}
}

func (s *Screen) back() {
	if n := len(s.trails); s.filter == "" && n > 0 {
		was := s.trails[n-1]
		s.opened, s.cursor, s.filter, s.trails = was.opened, was.cursor, was.filter, s.trails[:n-1]
	} else {
		s.filter = ""
	}
}
