package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rdmarec/rdmarec/cmd/internal/exit"
	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/when"
	"github.com/rdmarec/rdmarec/internal/storage/bucket"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
)

// readFlags are SELECT, RANGE and --catalog, which the reading commands share.
type readFlags struct {
	names     query.Selection
	during    when.Range
	catalog   string
	linkSpeed int64
}

func (f *readFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.names.Hosts, "host", nil, "only hosts that match this `GLOB`, or a Slurm list such as node[0-15,20]; repeat for more; a leading ! excludes")
	flags.StringArrayVar(&f.names.Devices, "device", nil, "only devices that match this `GLOB`")
	flags.StringArrayVar(&f.names.Counters, "counter", nil, "only counters that match this `GLOB`")
	flags.StringArrayVar(&f.names.Labels, "label", nil, "only recordings with this label, as `KEY=GLOB`")
	flags.Var(&f.during.From, "from", `start here: 90s since the capture's start, RFC 3339, or local "2026-12-24 03:10"`)
	flags.Var(&f.during.To, "to", "end here; +4s counts from --from")
	flags.Var(&f.during.Last, "last", "only the end of the capture, such as 10s")
	flags.Lookup("last").DefValue = ""
	flags.StringVar(&f.names.Phase, "phase", "", "only the time of the phase with this `NAME`")
	flags.Func("link-speed", "take every link to have this `SPEED`, such as 400Gb/s, whatever its driver claims", func(s string) (err error) {
		f.linkSpeed, err = option.LinkSpeed(s)
		return err
	})
	f.addCommon(cmd)
}

// addCommon sets up what every reading command has, also one that selects nothing.
func (f *readFlags) addCommon(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.catalog, "catalog", "", "your own table of counters' names and kinds, as a TSV or CSV `FILE`")
}

// selection counts relative times from the capture's start.
func (f *readFlags) selection(c *query.Capture) query.Selection { return f.selectionIn(c.Span()) }

func (f *readFlags) selectionIn(start, end time.Time) query.Selection {
	selection := f.names
	selection.From, selection.To = f.during.Resolve(start, end)
	selection.Phase = strings.TrimSpace(selection.Phase) // as the names of marks are
	return selection
}

// read opens a capture and calls answer, whose context ends at a signal. It then
// names what could not be read, and returns the status that goes with it.
func (f *readFlags) read(ctx context.Context, paths []string, answer func(context.Context, *query.Capture) error) error {
	switch {
	case f.names.Phase != "" && f.during.IsSet():
		return usage.Errorf("--phase is a range of its own: drop it, or drop --from, --to and --last")
	case f.during.Last > 0 && f.during.From.IsSet():
		return usage.Errorf("--last and --from both say where to start: drop one")
	}
	ctx, stop := cancelOnSignal(ctx)
	defer stop()

	limitMemory()
	stopShowing := showProgress(nil)
	c, err := query.OpenSelected(ctx, f.selectionIn, paths...)
	stopShowing()
	if err == nil {
		err = c.UseCatalog(f.catalog)
	}
	if err == nil {
		c.UseLinkSpeed(f.linkSpeed)
		for _, warning := range c.CatalogWarnings() {
			warn(warning)
		}
		err = withCure(answer(ctx, c))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case c == nil:
		return err
	}
	problems := c.Problems()
	for _, problem := range problems {
		if !errors.Is(err, problem) {
			warn(problem.Error())
		}
	}
	if err == nil && len(problems) > 0 {
		return exit.Partial
	}
	return err
}

// withCure adds the flags that mend an error of the library, which names none.
func withCure(err error) error {
	switch {
	case errors.Is(err, query.ErrEmptyRange):
		return fmt.Errorf("%w: give a --from before --to, or a length as in --to +4s", err)
	case errors.Is(err, query.ErrNoCounter):
		return fmt.Errorf("%w: name one with --counter", err)
	case errors.Is(err, query.ErrNoLinkSpeed):
		return fmt.Errorf("%w, or give --link-speed", err)
	}
	return err
}

// cancelOnSignal returns a context that a signal ends. Its cause is then the
// status that a shell would give: 130 for SIGINT, 143 for SIGTERM.
func cancelOnSignal(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		defer signal.Stop(signals) // so that a second signal ends a command that is stuck on its output
		select {
		case received := <-signals:
			cancel(exit.Status(128 + received.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// needsCaptures checks the arguments of a command that takes CAPTURE...
func needsCaptures(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usage.Errorf("%s needs a capture: name the folder that rdmarec record wrote", cmd.Name())
	}
	return nil
}

// showProgress shows on a terminal how far a long read has got, until stop is called. c is nil while it is being opened.
func showProgress(c *query.Capture) (stop func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		const width = len("checking files, 999 MiB fetched ")
		for wait, shown := time.Second, false; ; wait, shown = time.Second/4, true {
			select {
			case <-stopping:
				if shown {
					fmt.Fprintf(os.Stderr, "\r%*s\r", width, "")
				}
				return
			case <-time.After(wait):
			}
			fmt.Fprintf(os.Stderr, "\r%-*s", width, progressLine(c))
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func progressLine(c *query.Capture) string {
	line := "checking files"
	if c == nil {
		line = "opening files"
	} else if done := c.Progress(); done > 0 {
		line = fmt.Sprintf("reading %.0f%%", done*100)
	}
	if bytes := bucket.Fetched(); bytes > 0 {
		line += ", " + text.Size(bytes) + " fetched"
	}
	return line
}

// shapeFlags are SHAPE.
type shapeFlags struct {
	step    time.Duration
	sum, by []string
}

func (f *shapeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	option.DurationVar(flags, &f.step, "step", "take rates over windows of this `LENGTH`, such as 100ms")
	flags.StringSliceVar(&f.sum, "sum", nil, "add up equal counters over a `LIST` of devices, hosts")
	flags.StringSliceVar(&f.by, "by", nil, "keep apart by a `LIST` of phase, recording, label:KEY")
}

func (f *shapeFlags) shape() (query.Shape, error) {
	shape := query.Shape{Step: f.step}
	for _, word := range f.sum {
		switch strings.TrimSpace(word) {
		case "devices":
			shape.SumDevices = true
		case "hosts":
			shape.SumHosts = true
		default:
			return shape, usage.Errorf("cannot --sum %q: use devices, hosts or devices,hosts", word)
		}
	}
	for _, word := range f.by {
		switch key, isLabel := strings.CutPrefix(strings.TrimSpace(word), "label:"); {
		case isLabel && slices.Contains(shape.ByLabels, key):
		case isLabel:
			shape.ByLabels = append(shape.ByLabels, key)
		case key == "phase":
			shape.ByPhase = true
		case key == "recording":
			shape.ByRecording = true
		default:
			return shape, usage.Errorf("cannot keep apart --by %q: use phase, recording or label:KEY", word)
		}
	}
	return shape, nil
}

var errBucketOutput = usage.Errorf("a bucket can only be read: give -o a path on a disk, and upload from there, as with rclone copy")

// checkOutput refuses an output inside a capture, where it would break other readers.
func checkOutput(output string, captures []string) error {
	if bucket.IsURL(output) {
		return errBucketOutput
	}
	folder, err := filepath.Abs(filepath.Dir(output))
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", output, err)
	}
	if info, err := os.Stat(output); err == nil && info.IsDir() {
		return usage.Errorf("%s is a folder: name a file to write", output)
	}
	for _, capture := range captures {
		inside := isSameFile(capture, output) ||
			strings.EqualFold(filepath.Ext(output), ".parquet") && isRecorded(capture) && isSameFile(filepath.Dir(capture), folder)
		for dir, below := folder, ""; dir != below; dir, below = filepath.Dir(dir), dir {
			inside = inside || isSameFile(capture, dir)
		}
		if inside {
			return usage.Errorf("%s lies inside the capture %s, where it would break other readers: write it elsewhere", output, capture)
		}
	}
	return nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// isRecorded reports whether path is named like a file that the recorder wrote.
func isRecorded(path string) bool {
	matches, _ := filepath.Match("*-????????T??????Z-*.parquet", filepath.Base(path))
	return matches
}

// checkBy checks --by for a command that can group its rows in only one way.
func checkBy(cmd *cobra.Command, by, only string) error {
	if by != "" && by != only {
		return usage.Errorf("%s cannot go --by %q: use --by %s, or leave it out", cmd.Name(), by, only)
	}
	return nil
}
