package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/sink"
)

// sharedFlag makes record the process that serves a host's wrappers.
const sharedFlag = "serve-wrappers"

type recordOptions struct {
	recorder recorder.Config
	sink     sink.Options
	dir      string
	shared   bool
	// given spells the options that were set, but for the folder.
	given string

	rates, intervals, labels                 []string
	duration, rotate, rotateSize, keep, cpus string
}

func newRecordCommand() *cobra.Command {
	var o recordOptions
	cmd := &cobra.Command{
		Use:   "record [flags] [-- COMMAND...]",
		Short: "Record counters until a signal, or while a command runs",
		Long: `Record counters into a capture: a folder of Parquet files that any number of
hosts may write at once.

With -- COMMAND, record from before the command starts until after it ends, and
exit with its status. Wrappers on one host with the same -o share one recorder.`,
		Example: `  rdmarec record --duration 10s -o cap
  rdmarec record --device mlx5_0 --counter '*x_bytes' --rate 10kHz -o cap
  srun rdmarec record -o /scratch/run1 -- ./all_reduce_perf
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
	flags, config := cmd.Flags(), &o.recorder
	flags.SortFlags = false
	// A word that is no flag ends the flags, so that a forgotten -- is named as such.
	flags.SetInterspersed(false)
	flags.StringVarP(&o.dir, "output", "o", "", "add the recording to `DIR` (default rdmarec-TIME; under Slurm, rdmarec-JOB.STEP)")
	flags.StringVar(&o.duration, "duration", "", "stop after this `TIME`, such as 30s")
	flags.StringArrayVar(&o.rates, "rate", nil, "sample at this `RATE`; SOURCE=RATE for one source (default 1kHz)")
	flags.StringArrayVar(&o.intervals, "interval", nil, "the same as a `TIME`, such as 100us or SOURCE=1s")
	addDeviceFlags(cmd, config)
	flags.StringArrayVar(&config.Enable, "enable", nil, "turn on the optional counter `NAME` for the recording")
	flags.StringSliceVar(&config.PerQP, "per-qp", nil, "record per-QP counter sets by `KEY`: type, pid or type,pid")
	flags.StringVar(&o.rotate, "rotate", "5m", "finish a file after this `TIME`")
	flags.StringVar(&o.rotateSize, "rotate-size", "256MiB", "finish a file at this `SIZE`")
	flags.StringVar(&o.keep, "keep", "", "delete this host's oldest files beyond a `LIMIT`, such as 20GiB or 24h")
	flags.StringArrayVar(&o.labels, "label", nil, "store `KEY=VALUE` with the recording")
	flags.StringVar(&config.Host, "host", "", "record under this host `NAME`")
	flags.StringVar(&o.cpus, "cpu", "", "pin the recorder to a `LIST` of CPUs, such as 0-1")
	flags.BoolVar(&config.Realtime, "realtime", false, "sample under SCHED_FIFO")
	flags.BoolVar(&config.Spin, "spin", false, "busy-wait for the highest rates, at a CPU for each stream")
	flags.IntVar(&config.Sim.Devices, "sim-devices", 0, "simulate `N` devices")
	flags.IntVar(&config.Sim.Counters, "sim-counters", 0, "give each simulated device `N` counters")
	flags.StringSliceVar(&config.Sim.Faults, "sim-fault", nil, "simulate a `LIST` of pauses, half-speed and resets")
	flags.BoolVar(&o.shared, sharedFlag, false, "")
	_ = flags.MarkHidden(sharedFlag)
	_ = cmd.MarkFlagDirname("output")
}

// addDeviceFlags adds the flags that say what record and list read.
func addDeviceFlags(cmd *cobra.Command, config *recorder.Config) {
	flags := cmd.Flags()
	flags.StringSliceVar(&config.Sources, "source", nil, "a `LIST` of auto, uverbs, netlink, sysfs, cxi, ethtool, netdev and sim (default auto)")
	flags.StringArrayVar(&config.Devices, "device", nil, "only devices that match this `GLOB`; !GLOB excludes")
	flags.StringArrayVar(&config.Counters, "counter", nil, "only counters that match this `GLOB`; !GLOB excludes")
	flags.StringVar(&config.Items, "items", "", "a `LIST` of item numbers for uverbs, such as 0-14,128")
	flags.StringVar(&config.CatalogFile, "catalog", "", "a TSV or CSV `FILE` of your own counter names and kinds")
	flags.StringVar(&config.SysfsRoot, "sysfs", "", "read only the files under `DIR`, in the place of /sys")
	_ = cmd.MarkFlagDirname("sysfs")
}

func (o *recordOptions) parse(flags *pflag.FlagSet, args []string) (err error) {
	if len(args) > 0 && flags.ArgsLenAtDash() != 0 {
		return usage.Errorf("unexpected %q: put -- before a command, and -o before a folder", args[0])
	}
	if len(args) == 0 && flags.ArgsLenAtDash() == 0 {
		return usage.Errorf("no command follows --")
	}
	o.recorder.Command = args

	var given []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || err != nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok && len(list.GetSlice()) > 0 {
			values = list.GetSlice()
		} else if ok {
			values = []string{""}
		}
		for _, value := range values {
			if cause := o.set(flag.Name, value); cause != nil && err == nil {
				err = usage.Errorf("--%s %q: %w", flag.Name, value, cause)
			}
			if flag.Name != "output" && flag.Name != sharedFlag {
				given = append(given, fmt.Sprintf("--%s=%s", flag.Name, value))
			}
		}
	})
	o.given = strings.Join(given, " ")
	o.dir = cmp.Or(o.dir, defaultDir(time.Now()))
	return err
}

// set takes one value of a flag. What the recorder checks itself passes as it is.
func (o *recordOptions) set(name, value string) (err error) {
	if value == "" { // most often a shell variable that is not set
		return errors.New("the value is empty")
	}
	switch name {
	case "rate":
		return o.setInterval(value, option.Rate)
	case "interval":
		return o.setInterval(value, option.Duration)
	case "label":
		return o.setLabel(value)
	case "duration":
		o.recorder.Duration, err = option.Duration(value)
	case "cpu":
		o.recorder.CPUs, err = option.CPUs(value)
	case "rotate":
		o.sink.Rotate, err = option.Duration(value)
	case "rotate-size":
		o.sink.RotateSize, err = option.Size(value)
	case "keep":
		o.sink.KeepSize, o.sink.KeepAge, err = option.SizeOrAge(value)
	case "sim-devices", "sim-counters":
		if value == "0" {
			return errors.New("want a number above 0")
		}
	}
	return err
}

func (o *recordOptions) setInterval(value string, parse func(string) (time.Duration, error)) error {
	source, pace, forSource := strings.Cut(value, "=")
	if !forSource {
		pace = value
	}
	interval, err := parse(pace)
	if err != nil {
		return err
	}
	earlier := o.recorder.Interval
	if forSource {
		earlier = put(&o.recorder.SourceIntervals, source, interval)
	} else {
		o.recorder.Interval = interval
	}
	if earlier != 0 && earlier != interval {
		return errors.New("another --rate or --interval says otherwise: give one, or SOURCE=RATE for each source")
	}
	return nil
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

// put sets a key of a map that may be nil, and returns the earlier value.
func put[V any](m *map[string]V, key string, value V) V {
	if *m == nil {
		*m = map[string]V{}
	}
	earlier := (*m)[key]
	(*m)[key] = value
	return earlier
}

// defaultDir is the same for all tasks of a Slurm step, so that they share it.
func defaultDir(now time.Time) string {
	if job := os.Getenv("SLURM_JOB_ID"); job != "" {
		return "rdmarec-" + job + "." + cmp.Or(os.Getenv("SLURM_STEP_ID"), "batch")
	}
	return "rdmarec-" + now.UTC().Format("20060102T150405Z")
}
