package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rdmarec/rdmarec/cmd/internal/live"
	"github.com/rdmarec/rdmarec/cmd/internal/option"
	"github.com/rdmarec/rdmarec/cmd/internal/undo"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/recorder"
)

// liveOptions are the flags that top and metrics share: SELECT for a capture, and record's for this host.
type liveOptions struct {
	samplingOptions
	live          live.Options
	hosts, labels []string
	duration      time.Duration
	// onlySampling names the flags that mean nothing for a capture.
	onlySampling []string
}

func (o *liveOptions) addFlags(cmd *cobra.Command, window time.Duration, windowUsage string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	o.live.Window = window
	flags.String("window", fmt.Sprintf("%.0fs", window.Seconds()), windowUsage)
	flags.String("duration", "", "stop after this `TIME`, such as 30s")
	flags.StringArrayVar(&o.hosts, "host", nil, "only hosts that match this `GLOB` or Slurm list; with no capture, this host's name")
	flags.StringArrayVar(&o.labels, "label", nil, "only recordings with this label, as `KEY=GLOB`")

	var sampling cobra.Command
	sampling.Flags().SortFlags = false
	o.samplingOptions.addFlags(&sampling)
	for _, name := range []string{"device", "counter", "catalog", "link-speed"} {
		flags.AddFlag(sampling.Flags().Lookup(name))
	}
	flags.Lookup("link-speed").Usage = "take every link to have this `SPEED`, such as 400Gb/s, whatever its driver claims"
	sampling.Flags().VisitAll(func(flag *pflag.Flag) {
		if flags.Lookup(flag.Name) == nil {
			flag.Usage = "with no capture: " + flag.Usage
			flags.AddFlag(flag)
			o.onlySampling = append(o.onlySampling, flag.Name)
		}
	})
}

func (o *liveOptions) parse(flags *pflag.FlagSet, captures []string) error {
	return eachValue(flags, func(name, value string) (err error) {
		switch {
		case len(captures) > 0 && slices.Contains(o.onlySampling, name):
			return errors.New("it says how to sample this host: give it to the rdmarec record that writes the capture, or name no capture")
		case len(captures) == 0 && name == "label":
			return errors.New("it selects recordings: name a capture")
		case len(captures) == 0 && name == "host" && len(o.hosts) > 1:
			return errors.New("with no capture it names this host: give it once")
		case name == "host":
			o.recorder.Host = value
		case name == "duration":
			o.duration, err = option.Duration(value)
		case name == "window":
			if o.live.Window, err = option.Duration(value); err == nil && (o.live.Window < time.Second || o.live.Window > live.MaxWindow) {
				err = fmt.Errorf("want a time from 1s to %.0fm", live.MaxWindow.Minutes())
			}
		default:
			err = o.set(name, value)
		}
		return err
	})
}

// A watch makes views, of a capture or of this host, for other goroutines to show.
type watch struct {
	// feed returns when its context ends, and close once the devices are as they were.
	feed     func(context.Context) error
	close    func() error
	duration time.Duration

	view atomic.Pointer[live.View]
	// changed has a value after a new view.
	changed chan struct{}
	// rescue, if set, is called before a panic in feed ends the process.
	rescue func()

	mu       sync.Mutex
	warnings []error
}

// open fails on all that is wrong with the options, before anything is shown.
func (o *liveOptions) open(ctx context.Context, captures []string) (*watch, error) {
	keepToCgroup()
	w := &watch{duration: o.duration, changed: make(chan struct{}, 1), close: func() error { return nil }}
	config := o.recorder
	if len(captures) > 0 {
		if os.Getenv("GOGC") == "" { // the heap is mostly numbers, so that collecting it often costs little
			debug.SetGCPercent(40)
		}
		o.live.LinkBitsPerSecond, o.live.CatalogFile = config.LinkBitsPerSecond, config.CatalogFile
		selection := query.Selection{Hosts: o.hosts, Devices: config.Devices, Counters: config.Counters, Labels: o.labels}
		follower, err := live.Follow(ctx, captures, selection, o.live)
		w.feed = func(ctx context.Context) error {
			follower.Run(ctx, w.publish)
			return nil
		}
		return w, err
	}
	if runtime.GOOS != "linux" {
		return nil, usage.Errorf("sampling needs Linux: name a capture to follow")
	}
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 4)) // as for record
	config.Warn = w.warn
	release := undo.Guard(&config)
	rec, err := recorder.Open(config)
	if err != nil {
		release()
		return nil, err
	}
	w.feed = func(ctx context.Context) error { return rec.Run(ctx, live.NewReceiver(o.live, w.publish)) }
	w.close = sync.OnceValue(func() error {
		defer release()
		return rec.Close()
	})
	return w, nil
}

// warn keeps a recorder's last few warnings, which join the problems of each view.
func (w *watch) warn(message string) {
	const most = 8
	w.mu.Lock()
	defer w.mu.Unlock()
	w.warnings = append(w.warnings[max(len(w.warnings)-most+1, 0):], errors.New(message))
}

func (w *watch) publish(v *live.View) {
	w.mu.Lock()
	v.Problems = slices.Concat(v.Problems, w.warnings)
	w.mu.Unlock()
	w.view.Store(v)
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// run makes views while show runs. The context of show ends with ctx, after the duration, or if no more views can be made.
func (w *watch) run(ctx context.Context, show func(context.Context) error) error {
	// A reader that goes away must not keep the devices from being restored.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGQUIT)
	defer stop()
	if w.duration > 0 {
		defer time.AfterFunc(w.duration, stop).Stop()
	}
	fed := make(chan error, 1)
	go func() {
		defer stop()
		defer func() {
			if cause := recover(); cause != nil {
				if w.rescue != nil {
					w.rescue()
				}
				panic(cause)
			}
		}()
		fed <- w.feed(ctx)
	}()
	err := show(ctx)
	stop()
	select {
	case failed := <-fed:
		return errors.Join(err, failed)
	case <-time.After(2 * time.Second): // a shared file system may hang
		return err
	}
}

// eachSecond calls do once a second until it fails or ctx ends.
func eachSecond(ctx context.Context, do func() error) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := do(); err != nil {
				return err
			}
		}
	}
}
