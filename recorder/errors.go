package recorder

import (
	"errors"

	"github.com/rdmarec/rdmarec/internal/usage"
)

// The errors that a caller can tell apart with [errors.Is]. On a system other
// than Linux, [Open] and [List] return [errors.ErrUnsupported].
var (
	// ErrInvalidConfig means that a [Config] is wrong in itself, or names something that is not there.
	ErrInvalidConfig = errors.New("the configuration is invalid")
	// ErrNoDevice means that there is no device to record.
	ErrNoDevice = errors.New("there is no device to record")
	// ErrTooLarge means that the selection exceeds [Config.MaxSeries] or the memory that is to be had.
	ErrTooLarge = errors.New("too much is selected")
	// ErrClosed is what [Recorder.Run] returns after [Recorder.Close].
	ErrClosed = errors.New("the Recorder is closed")
	// ErrAlreadyRun is what [Recorder.Run] returns when it is called again.
	ErrAlreadyRun = errors.New("a Recorder runs only once: open another")
)

// A classified error matches one of the exported errors, and keeps its own words.
type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

func classify(err error) error {
	if usage.Is(err) {
		return classified{err, ErrInvalidConfig}
	}
	return err
}
