package query

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/catalog"
	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/schema"
)

// A Capture is a snapshot of what some folders and files held when they were
// opened. It keeps no file open. Several goroutines may query it at once, after
// any calls of [Capture.UseCatalog] and [Capture.UseLinkSpeed].
type Capture struct {
	// set is replaced only to leave out files that prove to be damaged.
	set *samples.Set
	mu  sync.Mutex

	catalog           *catalog.Catalog
	linkBitsPerSecond int64
	// completed holds the results of facts, by factsKey.
	completed *sync.Map

	taken time.Time

	samplesRead, samplesDue atomic.Int64
}

// Open reads the footers of the capture files in some folders, or of the files
// named. What cannot be read is passed over, and listed by [Capture.Problems].
func Open(ctx context.Context, paths ...string) (*Capture, error) {
	set, err := capture.Load(ctx, paths)
	if err != nil {
		return nil, err
	}
	return newCapture(set), nil
}

// Refresh returns a newer snapshot of the same paths, with the same catalogue and
// link speed. It reads only what was added, and leaves c as it is.
func (c *Capture) Refresh(ctx context.Context) (*Capture, error) {
	set, err := c.snapshot().Refresh(ctx)
	if err != nil {
		return nil, err
	}
	newer := newCapture(set)
	newer.catalog, newer.linkBitsPerSecond = c.catalog, c.linkBitsPerSecond
	return newer, nil
}

func newCapture(set *samples.Set) *Capture {
	return &Capture{set: set, completed: new(sync.Map), taken: time.Now()}
}

func (c *Capture) snapshot() *samples.Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.set
}

// UseLinkSpeed overrides the speed that the drivers claim, for every port. 0 undoes that.
func (c *Capture) UseLinkSpeed(bitsPerSecond int64) { c.linkBitsPerSecond = bitsPerSecond }

// CatalogWarnings has a sentence for each row of the user's table that matches no counter.
func (c *Capture) CatalogWarnings() []string {
	if c.catalog == nil {
		return nil
	}
	counters := map[string]bool{}
	for _, r := range c.snapshot().Recordings {
		for _, s := range r.Series {
			counters[s.Counter] = true
		}
	}
	return c.catalog.Unmatched(slices.Sorted(maps.Keys(counters)))
}

// UseCatalog lays the user's table of counters over what the files say.
func (c *Capture) UseCatalog(path string) error {
	loaded, err := catalog.Load(path)
	if err == nil {
		c.catalog = loaded
		c.completed.Clear()
	}
	return err
}

// Verify checks every byte. The methods that read samples check just what they need.
func (c *Capture) Verify(ctx context.Context) error {
	_, err := c.verify(ctx, c.snapshot(), samples.All)
	return err
}

// verify returns the set without the files that are damaged.
func (c *Capture) verify(ctx context.Context, set *samples.Set, selectionOf func(*samples.Recording) samples.Selection) (*samples.Set, error) {
	c.samplesRead.Store(0)
	sound, err := set.Verify(ctx, selectionOf)
	if sound != set {
		c.mu.Lock()
		defer c.mu.Unlock()
		// Another query may have found more. An error would repeat err.
		c.set, _ = c.set.Verify(context.Background(), func(*samples.Recording) samples.Selection { return samples.Selection{} })
	}
	return sound, err
}

// Problems names each line of a marks file that was passed over, and each file
// that was found unreadable so far. No answer given since has used them.
func (c *Capture) Problems() []error {
	var problems []error
	set := c.snapshot()
	for _, p := range slices.Concat(set.BadMarks, set.Problems) {
		problems = append(problems, p)
	}
	return problems
}

// LacksSamples reports whether any of the problems is a file of samples, and not just a line of marks.
func (c *Capture) LacksSamples() bool { return len(c.snapshot().Problems) > 0 }

// Progress estimates how much of its work the running method has done, from 0 to 1.
// It means little while several run.
func (c *Capture) Progress() float64 {
	return min(float64(c.samplesRead.Load())/float64(max(c.samplesDue.Load(), 1)), 1)
}

// Span returns the times of the first and the last sample, or zero times if there is
// none. It leaves out a recording from before the year 2000 if others are later: its
// host's clock was never set.
func (c *Capture) Span() (start, end time.Time) {
	return times(c.snapshot().Span())
}

func times(span samples.Span) (start, end time.Time) {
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
	// Running is set if it has not ended, and had fresh samples when the snapshot was taken, by this machine's clock.
	Running bool
	// Simulated is set if any of its series is.
	Simulated bool
	// Ports hold the latest facts of each device. In a [Coverage], those are the facts at the
	// end of the selected time, and Events and the streams' intervals are of that time too.
	// Recordings that are alike may share one slice of Series.
	Ports   []schema.Port
	Series  []schema.Series
	Streams []schema.Stream
	Events  []schema.Event
	Files   []File

	// skipped counts the files that [OpenSelected] did not need.
	skipped int
	// facts are what Series was copied from.
	facts []*schema.Series
}

// MissingFiles counts the files that must have come before the last one, and are not there.
func (r *Recording) MissingFiles() int {
	if len(r.Files) == 0 {
		return 0
	}
	return r.Files[len(r.Files)-1].Number - len(r.Files) - r.skipped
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
	for _, r := range c.snapshot().Recordings {
		recordings = append(recordings, c.describe(r, recordings))
	}
	return recordings
}

// describe shares the series of the last of the others, if they are the same.
func (c *Capture) describe(r *samples.Recording, others []Recording) Recording {
	described := Recording{Recording: r.Recording, Samples: r.Rows, Ended: r.Ended, Foreign: r.Foreign, Streams: slices.Clone(r.Streams), Events: slices.Clone(r.Events)}
	described.Start, described.End = times(r.Span)
	described.Ports = c.withLinkSpeed(r.Ports)
	described.skipped, described.Running = r.Skipped, c.isRunning(r)
	all := make([]*schema.Series, len(r.Series))
	for i, s := range r.Series {
		all[i] = c.facts(r, s)
		described.Simulated = described.Simulated || all[i].Source == schema.SourceSim
	}
	if n := len(others); n > 0 && slices.Equal(all, others[n-1].facts) {
		described.Series, described.facts = others[n-1].Series, others[n-1].facts
	} else {
		described.Series, described.facts = slices.Clip(lists.Map(all, func(s *schema.Series) schema.Series { return *s })), all
	}
	for _, f := range r.Files {
		described.Files = append(described.Files, File{f.Path, f.Size, f.Number, f.Unfinished})
	}
	return described
}

func (c *Capture) isRunning(r *samples.Recording) bool {
	shortest := longestStep
	for _, stream := range r.Streams {
		shortest = min(shortest, time.Duration(stream.IntervalNs))
	}
	// Opening a large capture takes some seconds of its own.
	return !r.Ended && len(r.Streams) > 0 && c.taken.Sub(time.Unix(0, r.LastNs)).Abs() < 2*(Patience+shortest)
}

func (c *Capture) withLinkSpeed(ports []schema.Port) []schema.Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].BitsPerSecond = cmp.Or(max(c.linkBitsPerSecond, 0), ports[i].BitsPerSecond)
	}
	return ports
}

// driverOf returns the driver of a device, or of the port that a per-QP set lies under.
func driverOf(ports []schema.Port, device string) string {
	for i := range ports {
		if rest, ok := strings.CutPrefix(device, ports[i].Device); ok && (rest == "" || rest[0] == '/') && ports[i].Driver != "" {
			return ports[i].Driver
		}
	}
	return ""
}

var simulatedDevice = regexp.MustCompile(`^sim[0-9]+/1$`)

type factsKey struct {
	recorded *schema.Series
	driver   string
}

// facts returns what is known of a series, which must not be changed. Where another program
// has cut it off from its footer, only its device's name still says that it is simulated.
func (c *Capture) facts(r *samples.Recording, s samples.Series) *schema.Series {
	key := factsKey{s.Series, driverOf(r.Ports, s.Device)}
	if known, ok := c.completed.Load(key); ok {
		return known.(*schema.Series)
	}
	facts := *s.Series
	if s.AssumedKind && simulatedDevice.MatchString(s.Device) {
		facts.Source = schema.SourceSim
	}
	if signal, isSignal := hostsignal.Describe(s.Device, s.Counter); s.AssumedKind && isSignal {
		facts.Source, facts.Kind, facts.Unit = signal.Source, signal.Kind, signal.Unit
	}
	// Earlier releases stored these as errors.
	if facts.Group == schema.Errors && strings.Contains(facts.Counter, "corrected") && !strings.Contains(facts.Counter, "uncorrected") {
		facts.Group = schema.Corrections
	}
	c.catalog.Apply(&facts)
	if (!s.AssumedKind || facts.Direction() != "") && (facts.Group == "" || facts.Unit == "") {
		catalog.Complete(key.driver, &facts)
	}
	facts.RefreshNs = min(facts.RefreshNs, int64(longestStep))
	completed := s.Series
	if !reflect.DeepEqual(&facts, completed) {
		completed = new(facts)
	}
	c.completed.Store(key, completed)
	return completed
}
