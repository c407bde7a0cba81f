package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/cmd/internal/undo"
	"github.com/rdmarec/rdmarec/internal/automark"
	"github.com/rdmarec/rdmarec/internal/storage/bucket"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/sink"
)

// sharedFlag makes record the process that serves a host's wrappers.
const sharedFlag = "serve-wrappers"

// wrapperFlags concern a command, and not the recorder that its wrapper shares.
var wrapperFlags = []string{"mark-results", "mark-on", "mark-after", "best-effort"}

type recordOptions struct {
	samplingOptions
	sink       sink.Options
	marks      automark.Rules
	dir        string
	command    []string
	storeArgs  bool
	bestEffort bool
	shared     bool
	undoes     bool
	// given spells the recorder's options that were set, but for the folder.
	given string
}

func newRecordCommand() *cobra.Command {
	var o recordOptions
	cmd := &cobra.Command{
		Use:   "record [flags] [-- COMMAND...]",
		Short: "Record counters until a signal, or while a command runs",
		Long: `Record counters into a capture: a folder of Parquet files that any number of
hosts may write at once.

With -- COMMAND, record from before the command starts until after it ends, and
exit with its status. Put it before each rank: the ranks of a host share one
recorder.`,
		Example: `  rdmarec record --duration 10s -o cap
  rdmarec record --device mlx5_0 --counter '*x_bytes' --rate 10kHz -o cap
  srun rdmarec record --mark-results -o /scratch/run1 -- ./all_reduce_perf
  rdmarec record --mark-on 'Epoch \d+' -o cap -- python train.py
  rdmarec record --rate 100Hz --keep 20GiB -o /var/lib/rdmarec`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.parse(cmd.Flags(), args); err != nil {
				return err
			}
			return o.record()
		},
	}
	o.addFlags(cmd)
	return cmd
}

func (o *recordOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	// A word that is no flag ends the flags, so that a forgotten -- is named as such.
	flags.SetInterspersed(false)
	flags.StringVarP(&o.dir, "output", "o", "", "add the recording to `DIR` (default rdmarec-TIME; under a launcher, rdmarec-JOB)")
	flags.String("duration", "", "stop after this `TIME`, such as 30s")
	o.samplingOptions.addFlags(cmd)
	flags.String("rotate", "5m", "finish a file after this `TIME`")
	flags.String("rotate-size", "256MiB", "finish a file at this `SIZE`")
	flags.String("keep", "", "delete this host's oldest files beyond a `LIMIT`, such as 20GiB or 24h")
	flags.StringArray("label", nil, "store `KEY=VALUE` with the recording")
	flags.BoolVar(&o.storeArgs, "store-args", false, "store the command's arguments, and not only its name")
	flags.BoolVar(&o.marks.Results, "mark-results", false, "make a phase of each row that nccl-tests, rccl-tests, perftest, OSU or IMB print")
	flags.StringArray("mark-on", nil, "start a phase at each line that matches `REGEX`; its first group is the name")
	flags.StringArray("mark-after", nil, "end a phase at each line that matches `REGEX`, for logs that report what is done")
	flags.BoolVar(&o.bestEffort, "best-effort", false, "if nothing can be recorded, warn and run the command all the same")
	flags.BoolVar(&o.shared, sharedFlag, false, "")
	_ = flags.MarkHidden(sharedFlag)
	flags.BoolVar(&o.undoes, undo.Flag, false, "")
	_ = flags.MarkHidden(undo.Flag)
	_ = cmd.MarkFlagDirname("output")
}

func (o *recordOptions) parse(flags *pflag.FlagSet, args []string) error {
	if len(args) > 0 && flags.ArgsLenAtDash() != 0 {
		return usage.Errorf("unexpected %q: put -- before a command, and -o before a folder", args[0])
	}
	if len(args) == 0 && flags.ArgsLenAtDash() == 0 {
		return usage.Errorf("no command follows --")
	}
	o.command, o.recorder.Command = args, args
	if len(args) > 0 && !o.storeArgs {
		o.recorder.Command = []string{filepath.Base(args[0])}
	}

	var given []string
	err := eachValue(flags, func(name, value string) error {
		forWrapper := slices.Contains(wrapperFlags, name)
		if (forWrapper || name == "store-args") && len(args) == 0 {
			return errors.New("it needs a command: add -- COMMAND")
		}
		if !forWrapper && name != "output" && name != sharedFlag {
			given = append(given, fmt.Sprintf("--%s=%s", name, value))
		}
		return o.set(name, value)
	})
	o.given = strings.Join(given, " ")
	if o.dir == "" {
		o.dir = defaultDir(time.Now())
	}
	return err
}

func (o *recordOptions) set(name, value string) (err error) {
	switch name {
	case "output":
		if bucket.IsURL(value) {
			return errBucketOutput
		}
	case "label":
		return o.setLabel(value)
	case "duration":
		o.recorder.Duration, err = option.Duration(value)
	case "rotate":
		o.sink.Rotate, err = option.Duration(value)
	case "rotate-size":
		o.sink.RotateSize, err = option.Size(value)
	case "keep":
		o.sink.KeepSize, o.sink.KeepAge, err = option.SizeOrAge(value)
	case "mark-on":
		return addPattern(&o.marks.On, value)
	case "mark-after":
		return addPattern(&o.marks.After, value)
	default:
		return o.samplingOptions.set(name, value)
	}
	return err
}

func addPattern(patterns *[]*automark.Pattern, expression string) error {
	pattern, err := automark.Compile(expression)
	*patterns = append(*patterns, pattern)
	return err
}

func (o *recordOptions) setLabel(label string) error {
	key, value, err := option.Label(label)
	if err != nil {
		return err
	}
	if earlier := put(&o.recorder.Labels, key, value); earlier != "" && earlier != value {
		return fmt.Errorf("%s is %q already: give each key once", key, earlier)
	}
	return nil
}
