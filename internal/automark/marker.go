package automark

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/schema"
)

// closingName is the phase that follows a table's last row, or the last line of [Rules.After].
const closingName = "(after)"

// shortestPhaseNs gives a phase to each of the lines that come in one read.
const shortestPhaseNs = int64(time.Microsecond)

// A flood is more than floodAllowance matches, plus floodRate for each second
// of the run, or more than maxMatches in all.
const (
	floodAllowance = 10_000
	floodRate      = 100
	maxMatches     = 100_000
)

// Rules say which lines make marks.
type Rules struct {
	// Results makes each row of a known benchmark a phase that ends at its line.
	Results bool
	// On start a phase at a line. After name the phase that ends at a line.
	On, After []*Pattern
}

// IsZero reports whether no line can make a mark.
func (r Rules) IsZero() bool { return !r.Results && len(r.On)+len(r.After) == 0 }

// A marker applies the rules to the lines of one command.
type marker struct {
	rules   Rules
	command capture.Command
	now     func() int64
	emit    func(capture.MarkLine)

	mu      sync.Mutex
	streams []*stream
	tables  tableReader
	// lastNs is the time of the latest match, or else of the command's start.
	lastNs int64
	// open is set while the latest phase has ended at lastNs, and no mark says so.
	open bool
	// started is the name that On gave last, if no other phase came since.
	started string
	matches int64
	flooded bool
}

// A stream is one of the command's outputs.
type stream struct {
	marker *marker
	lines  splitter
	// on and after are what the unfinished line has matched so far.
	on, after sighting
}

// A sighting says since when a line has given a name. A progress bar's line ends only at its next redraw.
type sighting struct {
	name   string
	timeNs int64
}

func (s *sighting) update(name string, nowNs int64) {
	if name != s.name {
		*s = sighting{name, nowNs}
	}
}

func (m *marker) newStream() io.Writer {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &stream{marker: m}
	m.streams = append(m.streams, s)
	return s
}

func (s *stream) Write(chunk []byte) (int, error) {
	m := s.marker
	m.mu.Lock()
	defer m.mu.Unlock()
	nowNs := m.now()
	// The first line may have begun in an earlier chunk, and the last may end in a later one.
	first, last := bytes.IndexByte(chunk, '\n')+1, bytes.LastIndexByte(chunk, '\n')+1
	s.read(chunk[:first], anything, nowNs)
	if whole := chunk[first:last]; !m.flooded {
		if may := m.survey(whole); may != (prospects{}) {
			s.read(whole, may, nowNs)
		}
	}
	s.read(chunk[last:], anything, nowNs)
	if line := s.lines.unfinished(); len(line) > 0 && !m.flooded {
		s.look(line, nowNs)
	}
	return len(chunk), nil
}

func (s *stream) read(text []byte, may prospects, nowNs int64) {
	if m := s.marker; !m.flooded {
		s.lines.split(text, func(line []byte) bool {
			if may.match {
				s.look(line, nowNs)
			}
			beforeNs := m.lastNs
			if m.rules.Results && may.row {
				m.readResults(line, may.heading, nowNs)
			}
			if s.on.name != "" || s.after.name != "" {
				m.match(s.on, s.after, beforeNs, nowNs)
				s.on, s.after = sighting{}, sighting{}
			}
			m.checkFlood(nowNs)
			return !m.flooded
		})
	}
}

func (s *stream) look(line []byte, nowNs int64) {
	s.on.update(findAny(s.marker.rules.On, line), nowNs)
	s.after.update(findAny(s.marker.rules.After, line), nowNs)
}

// prospects say what some lines may hold. Searching many lines at once is far
// faster than searching each, and most output holds nothing.
type prospects struct{ heading, row, match bool }

var anything = prospects{true, true, true}

func (m *marker) survey(lines []byte) (may prospects) {
	if bytes.IndexByte(lines, escape) >= 0 { // a colour may lie inside a word
		return anything
	}
	if m.rules.Results {
		may.heading = mayHoldHeading(lines)
		may.row = may.heading || m.tables.open > 0 && (bytes.IndexByte(lines, ' ') >= 0 || bytes.IndexByte(lines, '\t') >= 0)
	}
	mayMatch := func(p *Pattern) bool { return p.mayMatch(lines) }
	may.match = slices.ContainsFunc(m.rules.On, mayMatch) || slices.ContainsFunc(m.rules.After, mayMatch)
	return may
}

func (m *marker) readResults(line []byte, mayBeHeading bool, nowNs int64) {
	m.markResults(m.tables.read(line, mayBeHeading, max(nowNs, m.lastNs+shortestPhaseNs)))
}

func (m *marker) markResults(results []schema.Result) {
	for _, result := range results {
		m.ended(strconv.FormatInt(result.Size, 10), result.StartNs, result.EndNs, &result)
	}
}

func (m *marker) checkFlood(nowNs int64) {
	if m.matches > floodAllowance {
		seconds := (nowNs - m.command.StartNs) / int64(time.Second)
		if m.flooded = m.matches > min(floodAllowance+floodRate*seconds, maxMatches); m.flooded {
			m.open = true // or the last phase would seem to last through all that follow
			m.lastNs += shortestPhaseNs
		}
	}
}

// match marks what a line has given, now that it has ended. beforeNs is lastNs as it was before the line.
func (m *marker) match(on, after sighting, beforeNs, nowNs int64) {
	if endNs := max(after.timeNs, beforeNs+shortestPhaseNs); after.name != "" && endNs > m.lastNs {
		m.ended(after.name, m.lastNs, endNs, nil)
	}
	if on.name == "" || on.name == m.started {
		return
	}
	m.matches++
	if on.timeNs < nowNs && on.timeNs < m.lastNs { // a later line has overtaken it
		m.mark(on.name, on.timeNs, capture.Output{})
		return
	}
	startNs := max(on.timeNs, beforeNs+shortestPhaseNs, m.lastNs)
	if m.lastNs < startNs {
		m.close()
	}
	m.mark(on.name, startNs, capture.Output{})
	m.lastNs, m.open, m.started = startNs, false, on.name
}

func findAny(patterns []*Pattern, line []byte) string {
	for _, pattern := range patterns {
		if found := pattern.find(line); found != "" {
			return found
		}
	}
	return ""
}

// ended marks a phase that is over by the time that its name is known.
func (m *marker) ended(name string, startNs, endNs int64, result *schema.Result) {
	if startNs > m.lastNs {
		m.close()
	}
	m.mark(name, startNs, capture.Output{Result: result})
	m.lastNs, m.open, m.started = max(m.lastNs, endNs), m.open || endNs >= m.lastNs, ""
	m.matches++
}

func (m *marker) close() {
	if m.open {
		m.mark(closingName, m.lastNs, capture.Output{Closing: true})
		m.open = false
	}
}

func (m *marker) mark(name string, timeNs int64, output capture.Output) {
	output.Command = m.command
	m.emit(capture.MarkLine{Mark: schema.Mark{TimeNs: timeNs, Name: name}, Output: &output})
}

// finish reads the lines that lack their newline, and ends the last phase.
func (m *marker) finish() {
	m.mu.Lock()
	streams := m.streams
	m.mu.Unlock()
	for _, s := range streams {
		_, _ = s.Write([]byte{'\n'})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.flooded {
		m.markResults(m.tables.finish())
	}
	m.close()
}
