package automark

import (
	"io"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	// A read that follows another within quietNs cannot hold a line that is any older.
	quietNs = int64(200 * time.Millisecond)
	// C's stdio writes a full buffer of stdioBuffer bytes, and Perl one of twice that.
	stdioBuffer = 4096
)

// A lumpFilter drops the marks of lines that a program has kept in a buffer,
// since the time at which they arrive is not that at which they were printed.
type lumpFilter struct {
	// rules counts the patterns. Each may match once in a read that is on time.
	rules   int
	command capture.Command
	now     func() int64
	emit    func(capture.MarkLine)

	// reading is held for the whole of a read, and mu guards the rest.
	reading, mu sync.Mutex
	// made holds the marks of the read that is under way. It is nil between reads.
	made []capture.MarkLine
	// doubtful is a read with just one match too many. Such lines may well have
	// been printed together, unless they are what a buffer held at the exit.
	doubtful *read
	// openSinceNs is the time of the last mark that was passed on, or 0 if that ended a phase.
	openSinceNs int64
	dropped     int
}

// A read holds the marks of lines that were printed between two times.
type read struct {
	marks        []capture.MarkLine
	fromNs, toNs int64
}

type filteredStream struct {
	filter *lumpFilter
	lines  io.Writer
	lastNs int64
	// buffered is set after a full buffer. The next read is another, or the rest.
	buffered bool
}

// watch returns a writer for an output whose lines come back to take as marks.
func (f *lumpFilter) watch(lines io.Writer) io.Writer {
	return &filteredStream{filter: f, lines: lines, lastNs: f.command.StartNs}
}

func (f *lumpFilter) take(mark capture.MarkLine) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.made != nil {
		f.made = append(f.made, mark)
		return
	}
	f.settle()
	f.pass(mark)
}

func (s *filteredStream) Write(chunk []byte) (int, error) {
	f := s.filter
	f.reading.Lock()
	defer f.reading.Unlock()
	r := f.collect(s.lastNs, func() { _, _ = s.lines.Write(chunk) })

	f.mu.Lock()
	defer f.mu.Unlock()
	excess, quiet, large := r.phases()-f.rules, r.toNs-r.fromNs > quietNs, len(chunk) >= stdioBuffer
	fullBuffer := (len(chunk) == stdioBuffer || len(chunk) == 2*stdioBuffer) && chunk[len(chunk)-1] != '\n'
	late := s.buffered || quiet && (fullBuffer || excess > 1 || excess > 0 && large)
	s.lastNs, s.buffered = r.toNs, late && large
	if len(r.marks) > 0 || f.doubtful != nil && r.toNs-f.doubtful.toNs > quietNs {
		f.settle()
	}
	switch {
	case late:
		f.drop(r)
	case quiet && excess > 0:
		f.doubtful = r
	default:
		f.pass(r.marks...)
	}
	return len(chunk), nil
}

// collect returns the marks that are made during a call.
func (f *lumpFilter) collect(fromNs int64, call func()) *read {
	f.mu.Lock()
	f.made = []capture.MarkLine{}
	f.mu.Unlock()
	r := &read{fromNs: fromNs, toNs: f.now()}
	call()
	f.mu.Lock()
	defer f.mu.Unlock()
	r.marks, f.made = f.made, nil
	return r
}

// phases counts once a name that several ranks have printed.
func (r *read) phases() int {
	names := map[string]bool{}
	for _, mark := range r.marks {
		if !mark.Output.Closing {
			names[mark.Name] = true
		}
	}
	return len(names)
}

// settle trusts a doubtful read, as the command has gone on after it.
func (f *lumpFilter) settle() {
	if f.doubtful != nil {
		f.pass(f.doubtful.marks...)
		f.doubtful = nil
	}
}

func (f *lumpFilter) pass(marks ...capture.MarkLine) {
	for _, mark := range marks {
		switch {
		case !mark.Output.Closing:
			f.openSinceNs = mark.TimeNs
		case f.openSinceNs == 0:
			continue
		default:
			f.openSinceNs = 0
		}
		f.emit(mark)
	}
}

// drop ends the phase before a lump at the last time at which it is known to have lasted.
func (f *lumpFilter) drop(r *read) {
	if len(r.marks) == 0 {
		return
	}
	f.dropped += r.phases()
	endNs := r.marks[0].TimeNs
	if endNs >= r.toNs {
		endNs = max(r.fromNs, f.openSinceNs+shortestPhaseNs)
	}
	f.pass(capture.MarkLine{Mark: schema.Mark{TimeNs: endNs, Name: closingName}, Output: &capture.Output{Command: f.command, Closing: true}})
}

// finish is called when the command has ended. It returns how many phases were dropped.
func (f *lumpFilter) finish() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.doubtful != nil && f.now()-f.doubtful.toNs < quietNs {
		f.drop(f.doubtful)
		f.doubtful = nil
	}
	f.settle()
	return f.dropped
}
