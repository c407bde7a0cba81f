package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/recorder"
)

// samplingOptions are the flags that say what to sample, and how. A command
// calls addFlags, and once the flags are parsed, eachValue(flags, o.set).
type samplingOptions struct {
	recorder recorder.Config
}

func (o *samplingOptions) addFlags(cmd *cobra.Command) {
	flags, config := cmd.Flags(), &o.recorder
	flags.StringArray("rate", nil, "sample at this `RATE`; SOURCE=RATE for one source (default 1kHz for bytes, 100Hz or less for costly counters)")
	flags.StringArray("interval", nil, "give the rate as the `TIME` between samples, such as 100us or SOURCE=1s")
	addDeviceFlags(cmd, config)
	flags.StringArrayVar(&config.Enable, "enable", nil, "turn on the optional counter `NAME` for the recording")
	flags.StringSliceVar(&config.PerQP, "per-qp", nil, "record per-QP counter sets by `KEY`: type, pid or type,pid")
	flags.String("link-speed", "", "store this `SPEED`, such as 400Gb/s, in the place of what the drivers claim")
	flags.StringVar(&config.Host, "host", "", "record under this host `NAME`")
	flags.String("cpu", "", "pin the recorder to a `LIST` of CPUs, such as 0-1")
	flags.BoolVar(&config.Realtime, "realtime", false, "sample under SCHED_FIFO")
	flags.BoolVar(&config.Spin, "spin", false, "busy-wait for the highest rates, at a CPU for each sampling thread")
	flags.IntVar(&config.Sim.Devices, "sim-devices", 0, "simulate `N` devices")
	flags.IntVar(&config.Sim.Counters, "sim-counters", 0, "give each simulated device `N` counters")
	flags.StringSliceVar(&config.Sim.Faults, "sim-fault", nil, "simulate a `LIST` of pauses, half-speed and resets")
	flags.StringVar(&config.SimJob, "sim-job", "", "simulate one host of a `JOB`, such as hosts=4,rank=0,late=2")
}

// addDeviceFlags adds the flags that say what record and list read.
func addDeviceFlags(cmd *cobra.Command, config *recorder.Config) {
	flags := cmd.Flags()
	flags.StringSliceVar(&config.Sources, "source", nil, "a `LIST` of auto, uverbs, netlink, sysfs, cxi, ethtool, host, netdev and sim (default auto)")
	flags.StringArrayVar(&config.Devices, "device", nil, "only devices that match this `GLOB`; !GLOB excludes")
	flags.StringArrayVar(&config.Counters, "counter", nil, "only counters that match this `GLOB`; !GLOB excludes")
	flags.StringVar(&config.Items, "items", "", "a `LIST` of item numbers for uverbs, such as 0-14,128")
	flags.StringVar(&config.CatalogFile, "catalog", "", "a TSV or CSV `FILE` of your own counter names and kinds")
	flags.StringVar(&config.SysfsRoot, "sysfs", "", "read only the files under `DIR`, in the place of /sys")
	_ = cmd.MarkFlagDirname("sysfs")
}

// eachValue calls set with each value of each flag that was given, and names the flag in the first error.
func eachValue(flags *pflag.FlagSet, set func(name, value string) error) (err error) {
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
			cause := errors.New("the value is empty") // most often a shell variable that is not set
			if value != "" {
				cause = set(flag.Name, value)
			}
			switch {
			case cause == nil:
				continue
			case flag.NoOptDefVal != "":
				err = usage.Errorf("--%s: %w", flag.Name, cause)
			default:
				err = usage.Errorf("--%s %q: %w", flag.Name, value, cause)
			}
			return
		}
	})
	return err
}

// set takes one value of a flag. What the recorder checks itself passes as it is.
func (o *samplingOptions) set(name, value string) (err error) {
	switch name {
	case "rate":
		return o.setInterval(value, option.Rate)
	case "interval":
		return o.setInterval(value, option.Duration)
	case "link-speed":
		o.recorder.LinkBitsPerSecond, err = option.LinkSpeed(value)
	case "cpu":
		o.recorder.CPUs, err = option.CPUs(value)
	case "sim-devices", "sim-counters":
		if value == "0" {
			return errors.New("want a number above 0")
		}
	}
	return err
}

func (o *samplingOptions) setInterval(value string, parse func(string) (time.Duration, error)) error {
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

// put sets a key of a map that may be nil, and returns the earlier value.
func put[V any](m *map[string]V, key string, value V) V {
	if *m == nil {
		*m = map[string]V{}
	}
	earlier := (*m)[key]
	(*m)[key] = value
	return earlier
}
