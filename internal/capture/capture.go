package capture

import (
	"github.com/rdmarec/rdmarec/schema"
)

// A Set is what some folders and files hold, without the rows.
type Set struct {
	// Recordings are ordered by host and start.
	Recordings []*Recording
	// Marks are in time order.
	Marks []schema.Mark
	// Problems are the files that could not be read, and are passed over.
	Problems []Problem
	// BadMarks are the lines of marks files that are passed over.
	BadMarks []Problem
}

// A Problem is a part of the input that could not be read.
type Problem struct {
	Path string
	Err  error
}

func (p Problem) Error() string { return p.Path + ": " + p.Err.Error() }

func (p Problem) Unwrap() error { return p.Err }

// A Span holds the first and last time_ns of some rows, and their number.
type Span struct {
	FirstNs, LastNs, Rows int64
}

func (s *Span) add(other Span) {
	switch {
	case other.Rows == 0:
	case s.Rows == 0:
		*s = other
	default:
		*s = Span{min(s.FirstNs, other.FirstNs), max(s.LastNs, other.LastNs), s.Rows + other.Rows}
	}
}

// A Recording is the sum of its files.
type Recording struct {
	schema.Recording
	Span
	// Foreign is set if another program wrote the files. Such a recording has no streams.
	Foreign bool
	// Ended is set if the recording's last file is there.
	Ended bool
	// Ports hold the latest facts of each device.
	Ports   []schema.Port
	Series  []Series
	Streams []schema.Stream
	Events  []schema.Event
	// Files are in time order.
	Files []*File
}

// A Series is a series of one recording.
type Series struct {
	schema.Series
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
}

// A Selection says which rows of a recording are needed.
type Selection struct {
	// Series are indexes into the recording's series.
	Series []int
	// Each series yields its rows from FromNs to ToNs, the nearest row on either
	// side, and perhaps more. Use math.MinInt64 and math.MaxInt64 for no bound.
	FromNs, ToNs int64
}

// A Run is some rows of one series, in time order. They follow the series' last run.
type Run struct {
	// Series is an index into the recording's series.
	Series int
	// Break is set if no interval may lead to the first row from the last run:
	// a file is missing or damaged, or the counter restarted.
	Break                 bool
	TimeNs, ReadNs, Value []int64
}
