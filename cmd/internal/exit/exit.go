// Package exit maps errors to the command's exit statuses.
package exit

import (
	"errors"
	"fmt"

	"github.com/rdmarec/rdmarec/internal/usage"
)

// A Status is an error that asks for an exit status, and whose cause has been printed already.
type Status int

// The statuses that are rdmarec's own.
const (
	Failed  Status = 1
	Usage   Status = 2
	Partial Status = 3
	// CheckFailed says that a check that was asked for did not hold.
	CheckFailed Status = 4
)

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Of returns the status for err, and whether err is still to be printed.
func Of(err error) (status Status, unprinted bool) {
	switch {
	case err == nil:
		return 0, false
	case errors.As(err, &status):
		return status, false
	case usage.Is(err):
		return Usage, true
	}
	return Failed, true
}
