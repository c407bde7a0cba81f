package capture

import (
	"errors"
	"io/fs"
	"math"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture/foreign"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A Set is what some folders and files hold, without the rows. It must not be changed.
type Set struct {
	// Recordings are ordered by host and start.
	Recordings []*Recording
	// Marks are in time order.
	Marks []schema.Mark
	// Results are the rows of benchmarks among them.
	Results []schema.Result
	// Problems are the files that could not be read, and are passed over. Of an
	// unfinished file that is damaged, the part before the damage is used.
	Problems []Problem
	// BadMarks are the lines of marks files that are passed over.
	BadMarks []Problem

	paths []string
	// unlisted are the folders that could not be read.
	unlisted []Problem
	sources  []*source
	// outside is the recordings that a scope has left out, and skipped counts the files of the others.
	outside Extent
	skipped map[recordingKey]int
}

// A Problem is a part of the input that could not be read.
type Problem struct {
	Path string
	Err  error
}

func (p Problem) Error() string {
	cause := p.Err
	if inner, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = inner.Err // it would repeat the path
	}
	return p.Path + ": " + cause.Error()
}

func (p Problem) Unwrap() error { return p.Err }

// A Span holds the first and last time_ns of some rows, and their number.
type Span = capfile.Span

// A Recording is the sum of its files.
type Recording struct {
	schema.Recording
	Span
	// SharedName is the host name as recorded, if several machines have it. Host then tells them apart.
	SharedName string
	// Foreign is set if another program wrote the files. Such a recording has no streams.
	Foreign bool
	// Ended is set if the recording's last file is there.
	Ended bool
	// Ports hold the latest facts of each device. [Recording.During] has those of any time.
	Ports   []schema.Port
	Series  []Series
	Streams []schema.Stream
	Events  []schema.Event
	// Files are in time order.
	Files []*File
	// Skipped counts the files between them that a [Scope] has left unopened.
	Skipped int

	// foreign holds the rows of each series, if another program wrote them.
	foreign [][]*foreign.Series
}

// A Series is a series of one recording.
type Series struct {
	// Files and hosts that are alike share these facts, which must not be changed.
	*schema.Series
	Span
	// AssumedKind is set if the file does not say what kind of series it is.
	AssumedKind bool
}

// A File is one file of a recording.
type File struct {
	Span
	Path       string
	Size       int64
	Number     int
	Unfinished bool

	// series maps the file's series to the recording's.
	series []int32
	source *source
}

// A Selection says which rows of a recording are needed.
type Selection struct {
	// Series are indexes into the recording's series.
	Series []int
	// Each series yields its rows from FromNs to ToNs, the nearest row on either
	// side, and perhaps more. Use math.MinInt64 and math.MaxInt64 for no bound.
	FromNs, ToNs int64
}

// All selects every row of a recording.
func All(r *Recording) Selection {
	selection := Selection{FromNs: math.MinInt64, ToNs: math.MaxInt64}
	for i := range r.Series {
		selection.Series = append(selection.Series, i)
	}
	return selection
}

// A Run is some rows of one series, in time order. They follow the series' last run.
type Run struct {
	// Series is an index into the recording's series, and Slot its place in the selection.
	Series, Slot int
	// Its columns must not be changed, and hold only until the next run.
	series.Run
}
