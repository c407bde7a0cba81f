package sink

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
)

// These errors work with [errors.Is], as does the system's own cause, such as syscall.ENOSPC.
var (
	// ErrClosed is returned by [Sink.Write] and [Sink.Commit] after [Sink.Close].
	ErrClosed = errors.New("the sink is closed")
	// ErrTooManySeries says that one commit has more series than a file can hold.
	ErrTooManySeries = capfile.ErrFull
	// ErrLost says that [Sink.Close] could not store all that was committed.
	ErrLost = errors.New("samples are lost")
	// ErrUnfinished says that [Sink.Close] could not give the last file its footer. [Recover] can.
	ErrUnfinished = errors.New("the last file is whole but unfinished: rdmarec reads it, and rdmarec recover finishes it for other readers")
	// ErrDamaged is a [Recovery]'s error if a commit fails its checksum.
	ErrDamaged = errors.New("it is damaged: only what comes before the damage is recovered")
)

// errReserved is a full disk to the sink, and not yet to others.
var errReserved = reservedError{}

type reservedError struct{}

func (reservedError) Error() string { return "the rest of its disk is left to the job" }

func (reservedError) Unwrap() error { return syscall.ENOSPC }

// A lostError is [ErrLost], with the rows that it is about.
type lostError capfile.Span

func (e lostError) Error() string {
	return fmt.Sprintf("the last %d samples, of %s, are lost", e.Rows, time.Duration(e.LastNs-e.FirstNs).Round(time.Millisecond))
}

func (lostError) Unwrap() error { return ErrLost }

func withoutPath(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	if inner, ok := errors.AsType[*os.LinkError](err); ok {
		return inner.Err
	}
	return err
}
