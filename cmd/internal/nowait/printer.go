// Package nowait prints lines where the reader may be stuck, as behind a full
// pipe, without holding up the recording or the wrapped command.
package nowait

import (
	"sync/atomic"
	"time"
)

const (
	// backlog is how many lines may wait. Later ones are dropped.
	backlog = 4096
	// printTimeout is how long a line is waited for, so that it usually keeps its place among the command's.
	printTimeout = 200 * time.Millisecond
	flushTimeout = 2 * time.Second
)

// A Printer prints lines in order from a goroutine of its own. Any goroutine may use it.
type Printer struct {
	queue chan func()
	print func(string)
	// behind is set from a timeout until a line gets through.
	behind atomic.Bool
}

// NewPrinter returns a printer that calls printLine, which may block.
func NewPrinter(printLine func(string)) *Printer {
	p := &Printer{queue: make(chan func(), backlog), print: printLine}
	go func() {
		for job := range p.queue {
			job()
			p.behind.Store(false)
		}
	}()
	return p
}

// Print waits briefly for the line to be printed, and not at all behind one that is stuck.
func (p *Printer) Print(line string) {
	timeout := printTimeout
	if p.behind.Load() {
		timeout = 0
	}
	p.await(func() { p.print(line) }, timeout)
}

// Flush gives the waiting lines a last chance before the program ends.
func (p *Printer) Flush() { p.await(func() {}, flushTimeout) }

func (p *Printer) await(job func(), timeout time.Duration) {
	done := make(chan struct{})
	select {
	case p.queue <- func() { job(); close(done) }:
	default:
		return
	}
	select {
	case <-done:
	case <-time.After(timeout):
		p.behind.Store(true)
	}
}
