package samples

import (
	"cmp"
	"iter"
	"math"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/schema"
)

// A Span holds the first and last time_ns of some rows, and their number.
type Span = capfile.Span

// A Recording is one run of the recorder on one host.
type Recording struct {
	schema.Recording
	Span
	Reader
	// SharedName is the host name as recorded, if several machines have it. Host then tells them apart.
	SharedName string
	// Foreign is set if another program wrote it. Such a recording has no streams.
	Foreign bool
	// Ended is set if the recording's last file is there.
	Ended bool
	// Ports hold the latest facts of each device. [Recording.During] has those of any time.
	Ports   []schema.Port
	Series  []Series
	Streams []schema.Stream
	Events  []schema.Event
	// Files are in time order. A recording in memory has none.
	Files []File
	// Skipped counts the files between them that were left unopened as not needed.
	Skipped int
}

// ByHost is the order of a set's recordings.
func ByHost(a, b *Recording) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.StartNs, b.StartNs), cmp.Compare(a.ID, b.ID))
}

// A Reader reads one recording.
type Reader interface {
	// Changes yields, in time order, at least those that set the facts from fromNs up to toNs.
	Changes(fromNs, toNs int64) iter.Seq[Change]
	// Cursor returns a cursor at the start of the selection.
	Cursor(Selection) Cursor
}

// A Cursor reads the selected rows of a recording. Cursors are independent of each other.
type Cursor interface {
	// Next yields the runs of about the next second. It returns false, and yields nothing, if there are none.
	Next(yield func(*Run)) (more bool, err error)
	// TimeNs returns how far it has come.
	TimeNs() int64
	Close()
}

// A Series is a series of one recording.
type Series struct {
	// Files and hosts that are alike share these facts, which must not be changed.
	*schema.Series
	Span
	// AssumedKind is set if the file does not say what kind of series it is.
	AssumedKind bool
	// ThinnedNs is set if only one sample was kept for each stretch of this length.
	ThinnedNs int64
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
	// After, if set, is the same recording in an earlier snapshot, most of whose rows are then left out.
	// The two may number their series differently, so match those by name.
	After *Recording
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
