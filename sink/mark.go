package sink

import (
	"fmt"
	"math"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/schema"
)

// Mark starts a phase at the given time, for every host of the capture in dir.
// It needs no running recorder, and makes the folder if need be.
func Mark(dir, name string, at time.Time) error {
	mark := schema.Mark{TimeNs: at.UnixNano(), Name: name}
	if !time.Unix(0, mark.TimeNs).Equal(at) {
		return usage.Errorf("a mark's time must lie between 1970 and 2262")
	}
	if err := capture.CheckMark(mark); err != nil {
		return usage.Errorf("%w", err)
	}
	err := makeFolder(dir)
	if err == nil {
		err = capture.AppendMarks(dir, []capture.MarkLine{{Mark: mark}}, math.MaxInt64)
	}
	if err != nil {
		return fmt.Errorf("cannot write a mark to %s: %w", dir, withoutPath(err))
	}
	return nil
}
