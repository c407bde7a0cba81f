package automark

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/diskroom"
)

const (
	// maxFileBytes is half of what readers take, which leaves room for the user's own marks.
	maxFileBytes = 32 << 20
	// writeTimeout is how long the end of a command waits for a disk.
	writeTimeout = 5 * time.Second
)

// A Watcher stores the marks that one command's output makes.
type Watcher struct {
	marker marker
	lumps  lumpFilter
	dir    string

	mu sync.Mutex
	// waiting is bounded, since a flood ends the marking.
	waiting []capture.MarkLine
	closed  bool
	wake    chan struct{}
	written chan error
}

// Start returns a watcher for a command that starts now, and is recorded into dir.
// The host is the recording's, or empty for this machine's name.
func Start(dir, host string, rules Rules) *Watcher {
	w := &Watcher{dir: dir, wake: make(chan struct{}, 1), written: make(chan error, 1)}
	// As in a recording, times go on evenly from the start, even if the wall clock is stepped.
	start := time.Now()
	if host == "" {
		host, _ = os.Hostname()
	}
	command := capture.Command{Host: host, PID: os.Getpid(), StartNs: start.UnixNano()}
	w.connect(rules, command, func() int64 { return start.UnixNano() + int64(time.Since(start)) }, w.enqueue)
	go w.write(min(maxFileBytes, diskroom.Of(dir).Left()/2)) // a flood of marks must not fill a small disk
	return w
}

// connect has the marker's marks pass through the filter to emit.
func (w *Watcher) connect(rules Rules, command capture.Command, now func() int64, emit func(capture.MarkLine)) {
	w.marker = marker{rules: rules, command: command, now: now, emit: w.lumps.take, lastNs: command.StartNs}
	w.lumps = lumpFilter{rules: len(rules.On) + len(rules.After), command: command, now: now, emit: emit}
	if rules.Results {
		w.lumps.rules++
	}
}

// NewStream returns a writer for one of the command's outputs. A line has
// the time at which it was written. It never fails, and never waits for a disk.
func (w *Watcher) NewStream() io.Writer { return w.lumps.watch(w.marker.newStream()) }

func (w *Watcher) enqueue(line capture.MarkLine) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	w.waiting = append(w.waiting, line)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// write stops at the first failure, since the phases around a lost mark would be wrong.
func (w *Watcher) write(limit int64) {
	var err error
	for range w.wake {
		w.mu.Lock()
		lines := w.waiting
		w.waiting = nil
		w.mu.Unlock()
		if err == nil && len(lines) > 0 {
			_ = os.MkdirAll(w.dir, 0o777) // there may be no recorder on this host
			err = capture.AppendMarks(w.dir, lines, limit)
		}
	}
	w.written <- err
}

// Close stores the last marks. Its error says which are missing.
func (w *Watcher) Close() (err error) {
	late := w.lumps.finish()
	w.marker.finish()
	w.mu.Lock()
	w.closed = true
	close(w.wake)
	w.mu.Unlock()
	select {
	case err = <-w.written:
	case <-time.After(writeTimeout):
		err = errors.New("the disk does not answer")
	}
	if err != nil {
		return fmt.Errorf("not all of the output's marks are stored in %s: %w", w.dir, err)
	}
	w.marker.mu.Lock()
	defer w.marker.mu.Unlock()
	if w.marker.flooded {
		return fmt.Errorf("too many lines matched, so only the first %d made marks: match fewer", w.marker.matches)
	}
	if late > 0 {
		return fmt.Errorf("the command's output came in lumps, as from a buffer, so %d of its lines have no known time and made no phase: have it flush each line", late)
	}
	return nil
}

// Matched reports whether a line made a mark, of this command or of another
// that ran at the same time. Of a job's ranks, often only one prints.
func (w *Watcher) Matched() bool {
	w.marker.mu.Lock()
	own := w.marker.matches > 0
	w.marker.mu.Unlock()
	return own || capture.HasOutputMarks(w.dir, w.marker.command.StartNs)
}
