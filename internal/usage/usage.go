// Package usage marks the errors that the caller's own words caused, so that
// the command can tell wrong usage from failure.
package usage

import (
	"errors"
	"fmt"
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for wrong usage.
func Errorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// Is reports whether err came from Errorf.
func Is(err error) bool { return errors.As(err, &usageError{}) }
