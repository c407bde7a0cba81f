package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"

	"github.com/rdmarec/rdmarec/cmd/internal/export"
	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/cmd/internal/trace"
	"github.com/rdmarec/rdmarec/internal/publish"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
)

const standardOutput = "-"

// An exporter writes one format, and returns lines for the user.
type exporter func(ctx context.Context, w io.Writer, c *query.Capture, shape query.Shape) (notes []string, err error)

type exportFlags struct {
	reading readFlags
	shaping shapeFlags
	output  string
	with    []string
}

func newExportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export CAPTURE... -o FILE",
		Short: "Write rates on a common grid, ready to plot, or as a trace for Perfetto",
		Example: `  rdmarec export run1 --counter '?x_bytes' --step 10ms -o rates.csv
  rdmarec export run1 --sum devices,hosts -o fabric.parquet
  rdmarec export run1 -o run1.json.gz --with profiles/`,
		Args: needsCaptures,
		RunE: f.run,
	}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "the `FILE` to write: .csv, .parquet, or a trace as .json or .json.gz; - is CSV on standard output")
	cmd.Flags().StringArrayVar(&f.with, "with", nil, "merge this `TRACE` of PyTorch's profiler, or a folder of them, into the trace; repeat for more")
	f.reading.add(cmd)
	f.shaping.add(cmd)
	return cmd
}

func hasEnding(path string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(path), ending) })
}

func isTrace(path string) bool { return hasEnding(path, ".json", ".json.gz") }

func (f *exportFlags) run(cmd *cobra.Command, paths []string) error {
	var write exporter
	switch {
	case isTrace(f.output):
		captures, profiles, err := f.findProfiles(paths)
		if err != nil {
			return err
		}
		if err := needsCaptures(cmd, captures); err != nil {
			return err
		}
		paths, write = captures, f.traceWith(profiles)
	case len(f.with) > 0:
		return usage.Errorf("--with merges into a trace: give -o FILE.json.gz")
	case f.output == standardOutput, hasEnding(f.output, ".csv", ".parquet"):
		write = f.grid
	default:
		return usage.Errorf("export needs -o FILE.csv, FILE.parquet or FILE.json.gz: the extension picks the format, and -o - prints CSV")
	}
	shape, err := f.shaping.shape()
	if err == nil && f.output != standardOutput {
		err = checkOutput(f.output, paths)
	}
	if err != nil {
		return err
	}
	// The heap is mostly long-lived buffers without pointers, so it is cheap to keep tight.
	defer debug.SetGCPercent(debug.SetGCPercent(20))
	return f.reading.read(cmd.Context(), paths, func(ctx context.Context, c *query.Capture) error {
		if f.output == standardOutput {
			_, err := write(ctx, cmd.OutOrStdout(), c, shape)
			return err
		}
		var notes []string
		stop := showProgress(c)
		err := publish.File(f.output, func(file *os.File) (err error) {
			notes, err = write(ctx, file, c, shape)
			return err
		})
		if stop(); err != nil {
			return err
		}
		for _, note := range notes {
			warn(note)
		}
		return nil
	})
}

func ifSimulated(simulated bool) string {
	if simulated {
		return " (simulated)"
	}
	return ""
}

func (f *exportFlags) grid(ctx context.Context, w io.Writer, c *query.Capture, shape query.Shape) ([]string, error) {
	grid, err := c.Grid(ctx, f.reading.selection(c), shape)
	if err != nil {
		return nil, err
	}
	var rows int64
	if hasEnding(f.output, ".parquet") {
		rows, err = export.Parquet(ctx, w, grid, filepath.Dir(f.output))
	} else {
		rows, err = export.CSV(ctx, w, grid)
	}
	simulated := slices.ContainsFunc(grid.Series, func(s query.Series) bool { return s.Simulated })
	return []string{fmt.Sprintf("wrote %s: %s series%s, in %s windows of %v",
		f.output, text.Count(int64(len(grid.Series))), ifSimulated(simulated), text.Count(rows), grid.Step)}, err
}

func (f *exportFlags) traceWith(profiles []string) exporter {
	return func(ctx context.Context, w io.Writer, c *query.Capture, shape query.Shape) ([]string, error) {
		finish := func() error { return nil }
		if hasEnding(f.output, ".gz") {
			zipped := gzip.NewWriter(w)
			w, finish = zipped, zipped.Close
		}
		r, err := trace.Write(ctx, w, c, trace.Request{Selection: f.reading.selection(c), Shape: shape, Profiles: profiles, MostValues: trace.ViewerValues})
		if err != nil {
			return nil, err
		}
		parts := []string{text.Counted(r.Tracks, "counter") + ifSimulated(r.Simulated), text.Counted(r.Steps, "step"), text.Counted(r.Findings, "finding")}
		if r.Tracks > 0 {
			parts[0] += " every " + text.Duration(r.Step)
		}
		if r.Profiles > 0 {
			parts = append(parts, text.Counted(r.Profiles, "profile"))
		}
		return append(r.Warnings, fmt.Sprintf("wrote %s: %s with %s: open it in ui.perfetto.dev", f.output, text.Duration(r.Length), strings.Join(parts, ", "))), finish()
	}
}

// findProfiles lists each profile once. A shell turns --with rank*.json into
// one value and further arguments, so it takes those back from the captures.
func (f *exportFlags) findProfiles(args []string) (captures, profiles []string, err error) {
	given := slices.Clone(f.with)
	for _, arg := range args {
		if info, err := os.Stat(arg); err == nil && !info.IsDir() && isTrace(arg) && len(f.with) > 0 {
			given = append(given, arg)
		} else {
			captures = append(captures, arg)
		}
	}
	for _, path := range given {
		if isSameFile(path, f.output) {
			return nil, nil, usage.Errorf("%s is both a profile and the output: write the trace elsewhere", path)
		}
		found := slices.DeleteFunc(tracesAt(path), func(path string) bool { return isSameFile(path, f.output) })
		if len(found) == 0 {
			return nil, nil, fmt.Errorf("there is no trace at %s: give --with a file that PyTorch's profiler wrote, or a folder of them", path)
		}
		profiles = append(profiles, found...)
	}
	seen := map[string]bool{}
	return captures, slices.DeleteFunc(profiles, func(path string) bool {
		absolute, _ := filepath.Abs(path)
		again := seen[absolute]
		seen[absolute] = true
		return again
	}), nil
}

// tracesAt returns a file, the traces in a folder, or the matches of a glob.
func tracesAt(path string) (found []string) {
	info, err := os.Stat(path)
	if err != nil {
		found, _ = filepath.Glob(path) // a bad pattern matches nothing
		return found
	}
	if !info.IsDir() {
		return []string{path}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if isTrace(entry.Name()) && !strings.HasPrefix(entry.Name(), ".") {
			found = append(found, filepath.Join(path, entry.Name()))
		}
	}
	return found
}
