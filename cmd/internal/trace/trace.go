package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/verdict"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/query"
)

// viewerBytes is about as much JSON as Perfetto loads in a browser's tab.
const viewerBytes = 1 << 30

// A Request says what goes into a trace.
type Request struct {
	Selection query.Selection
	Shape     query.Shape
	// Profiles are the paths of traces of PyTorch's profiler.
	Profiles []string
	// MostValues is how many values the counters may have. More get a longer step.
	MostValues int
}

// ViewerValues is how many values of counters Perfetto shows without a long wait.
const ViewerValues = 2_000_000

// A Result describes a trace that was written.
type Result struct {
	Tracks, Steps, Findings, Profiles int
	Length                            time.Duration
	// Step is that of the finest tracks.
	Step      time.Duration
	Simulated bool
	// Warnings are whole sentences for the user.
	Warnings []string
}

type span struct{ start, end time.Time }

func (s span) length() time.Duration { return s.end.Sub(s.start) }

func (s span) isEmpty() bool { return !s.start.Before(s.end) }

func (s span) within(bounds span) span {
	return span{latest(s.start, bounds.start), earliest(s.end, bounds.end)}
}

func (s span) String() string {
	return fmt.Sprintf("from %s for %s", when.Format(s.start, 3), text.Duration(s.length()))
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// Write writes a trace of the selected time or, if there are profiles, of their span.
func Write(ctx context.Context, out io.Writer, c *query.Capture, r Request) (*Result, error) {
	covered, err := c.Coverage(r.Selection)
	if err != nil {
		return nil, err
	}
	profiles, warnings, err := scanProfiles(ctx, r.Profiles)
	if err != nil {
		return nil, err
	}
	recorded := span{covered.Start, covered.End}
	whole, err := spanOf(profiles, recorded)
	if err != nil {
		return nil, err
	}
	shown := whole.within(recorded)
	result := &Result{Length: whole.length(), Simulated: covered.Simulated, Profiles: len(profiles), Warnings: warnings}
	w := newWriter(out, whole.start)
	fmt.Fprintf(w.out, `{"displayTimeUnit":"ms","baseTimeNanoseconds":%d,"traceEvents":[`+"\n", w.base.UnixNano())

	job := w.newProcess(labelled("job", covered.Simulated))
	if err := w.counters(ctx, c, r, shown, whole, result); err != nil {
		return nil, err
	}
	if err := w.job(ctx, job, c, r.Selection, shown, recorded, result); err != nil {
		return nil, err
	}
	var size int64
	for number, p := range profiles {
		if err := w.merge(ctx, p, number); err != nil {
			return nil, err
		}
		size += p.bytes
	}
	if size > viewerBytes {
		result.Warnings = append(result.Warnings, fmt.Sprintf(
			"the profiles hold %s, which may be too much for a browser: merge fewer ranks, or serve the trace with Perfetto's trace_processor --httpd", text.Size(size)))
	}
	fmt.Fprint(w.out, "\n]}\n")
	return result, w.out.Flush()
}

func labelled(name string, simulated bool) string {
	if simulated {
		return name + " (simulated)"
	}
	return name
}

// scanProfiles returns the profiles in the order of their ranks. It passes over
// JSON of other kinds, such as an execution trace, as long as some profile is left.
func scanProfiles(ctx context.Context, paths []string) (profiles []*profile, warnings []string, _ error) {
	scanned, errs := make([]*profile, len(paths)), make([]error, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, path := range paths {
		group.Go(func() error {
			if scanned[i], errs[i] = scanProfile(ctx, path); errors.Is(errs[i], errNoTrace) {
				return nil
			}
			return errs[i]
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	var others, mended []string
	for i, p := range scanned {
		if errs[i] != nil {
			others = append(others, p.path)
			continue
		}
		profiles = append(profiles, p)
		if p.needsMending {
			mended = append(mended, p.path)
		}
	}
	if len(profiles) == 0 {
		return nil, nil, cmp.Or(errs...)
	}
	if len(others) > 0 {
		warnings = append(warnings, "passed over what holds no events of PyTorch's profiler: "+verdict.Some(others, verdict.Name))
	}
	if len(mended) > 0 {
		warnings = append(warnings, "escaped the control bytes and stray backslashes in the names of "+verdict.Some(mended, verdict.Name))
	}
	rank := func(p *profile) int {
		n, _ := strconv.Atoi(p.rank) // a profile of no rank comes first
		return n
	}
	slices.SortStableFunc(profiles, func(a, b *profile) int { return cmp.Compare(rank(a), rank(b)) })
	return profiles, warnings, nil
}

// spanOf returns the span of all profiles, each of which must overlap the recorded time.
func spanOf(profiles []*profile, recorded span) (span, error) {
	if len(profiles) == 0 {
		return recorded, nil
	}
	whole := profiles[0].span()
	for _, p := range profiles {
		s := p.span()
		if s.within(recorded).isEmpty() {
			return span{}, fmt.Errorf("%s does not overlap the capture: it runs %v, and the selected samples %v: record while the profiler runs, and compare the hosts' clocks",
				p.path, s, recorded)
		}
		whole = span{earliest(whole.start, s.start), latest(whole.end, s.end)}
	}
	return whole, nil
}
