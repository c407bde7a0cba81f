package query

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/schema"
)

// A Capture is what some folders and files held when they were opened. It keeps
// no file open. Only Progress may be called while another method runs.
type Capture struct {
	set     *capture.Set
	catalog *catalog.Catalog

	samplesRead, samplesDue atomic.Int64
}

// Open reads the footers of the capture files in some folders, or of the files
// named. What cannot be read is passed over, and listed by [Capture.Problems].
func Open(ctx context.Context, paths ...string) (*Capture, error) {
	set, err := capture.Load(ctx, paths)
	if err != nil {
		return nil, err
	}
	for _, r := range set.Recordings {
		if r.FirstNs < 0 || r.LastNs >= axis.MaxNs {
			return nil, fmt.Errorf("%s: time_ns must be nanoseconds since 1970, and before the year 2116", r.Files[0].Path)
		}
	}
	return &Capture{set: set}, nil
}

// UseCatalog lays the user's table of counters over what the files say.
func (c *Capture) UseCatalog(path string) error {
	loaded, err := catalog.Load(path)
	if err == nil {
		c.catalog = loaded
	}
	return err
}

// Verify checks every byte. The methods that read samples check just what they need.
func (c *Capture) Verify(ctx context.Context) error {
	return c.verify(ctx, capture.All)
}

func (c *Capture) verify(ctx context.Context, selectionOf func(*capture.Recording) capture.Selection) error {
	c.samplesRead.Store(0)
	return c.set.Verify(ctx, selectionOf)
}

// Problems names each line of a marks file that was passed over, and each file
// that was found unreadable so far. No answer given since has used them.
func (c *Capture) Problems() []error {
	var problems []error
	for _, p := range slices.Concat(c.set.BadMarks, c.set.Problems) {
		problems = append(problems, p)
	}
	return problems
}

// Progress estimates how much of its work the running method has done, from 0 to 1.
func (c *Capture) Progress() float64 {
	return min(float64(c.samplesRead.Load())/float64(max(c.samplesDue.Load(), 1)), 1)
}

// Span returns the times of the first and the last sample, or zero times if there is none.
func (c *Capture) Span() (start, end time.Time) {
	firstNs, lastNs := int64(math.MaxInt64), int64(-1)
	for _, r := range c.set.Recordings {
		if r.Rows > 0 {
			firstNs, lastNs = min(firstNs, r.FirstNs), max(lastNs, r.LastNs)
		}
	}
	return times(capture.Span{FirstNs: firstNs, LastNs: lastNs, Rows: lastNs + 1})
}

func times(span capture.Span) (start, end time.Time) {
	if span.Rows == 0 {
		return time.Time{}, time.Time{}
	}
	return time.Unix(0, span.FirstNs), time.Unix(0, span.LastNs)
}

// A Recording is one run of the recorder on one host, or the rows that another program wrote.
type Recording struct {
	schema.Recording
	// Start and End are the times of the first and the last sample.
	Start, End time.Time
	Samples    int64
	// Ended is set if the recording ended in good order, and Foreign if another program wrote it.
	Ended, Foreign bool
	// Simulated is set if any of its series is.
	Simulated bool
	// Ports hold the latest facts of each device.
	Ports   []schema.Port
	Series  []schema.Series
	Streams []schema.Stream
	Events  []schema.Event
	Files   []File
}

// MissingFiles counts the files that must have come before the last one, and are not there.
func (r *Recording) MissingFiles() int {
	if r.Foreign || len(r.Files) == 0 {
		return 0
	}
	return r.Files[len(r.Files)-1].Number - len(r.Files)
}

// A File is one file of a recording.
type File struct {
	Path string
	Size int64
	// Number counts the recording's files from 1. One that is skipped is missing.
	Number int
	// Unfinished is set if the file is being written, or its writer died.
	Unfinished bool
}

// Recordings returns the recordings by host and start.
func (c *Capture) Recordings() []Recording {
	var recordings []Recording
	for _, r := range c.set.Recordings {
		recordings = append(recordings, c.describe(r))
	}
	return recordings
}

func (c *Capture) describe(r *capture.Recording) Recording {
	described := Recording{Recording: r.Recording, Samples: r.Rows, Ended: r.Ended, Foreign: r.Foreign, Ports: r.Ports, Streams: r.Streams, Events: r.Events}
	described.Start, described.End = times(r.Span)
	for _, s := range r.Series {
		facts := c.facts(s)
		described.Series = append(described.Series, facts)
		described.Simulated = described.Simulated || facts.Source == schema.SourceSim
	}
	for _, f := range r.Files {
		described.Files = append(described.Files, File{f.Path, f.Size, f.Number, f.Unfinished})
	}
	return described
}

var simulatedDevice = regexp.MustCompile(`^sim[0-9]+/1$`)

// facts returns what is known of a series. Where another program has cut it off
// from its footer, only its device's name still says that it is simulated.
func (c *Capture) facts(s capture.Series) schema.Series {
	if s.AssumedKind && simulatedDevice.MatchString(s.Device) {
		s.Source = schema.SourceSim
	}
	c.catalog.Apply(&s.Series)
	return s.Series
}
