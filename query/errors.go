package query

import "errors"

// Use [errors.Is] to tell these from the errors that the methods return, which say more.
var (
	// ErrNoSamples says that the capture has no samples yet, or none for the selected series in the selected time.
	ErrNoSamples = errors.New("no samples")
	// ErrNoMatch says that a host, device, counter or label of a selection matches nothing.
	ErrNoMatch = errors.New("a name matches nothing")
	// ErrEmptyRange says that a selection's From is not before its To.
	ErrEmptyRange = errors.New("the range is empty")
	// ErrNoPhase says that no phase has the selected name.
	ErrNoPhase = errors.New("no such phase")
	// ErrNoCounter says that a selection leaves no counter in which to look for bursts.
	ErrNoCounter = errors.New("there is no counter to look at")
	// ErrNoLinkSpeed says that a threshold is a share of a speed that is unknown.
	ErrNoLinkSpeed = errors.New("no selected series has a link speed to take a share of")
)

type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }

// ofKind makes err match one of the exported errors, and keeps its message.
func ofKind(kind, err error) error { return kindError{err, kind} }
