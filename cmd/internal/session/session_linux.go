package session

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/rdmarec/rdmarec/cmd/internal/undo"
	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

// gcPercent is high because each garbage collection stops the samplers, and a
// heap this small would otherwise have one every few commits.
const gcPercent = 400

// A Plan says what to record, and where to.
type Plan struct {
	Recorder recorder.Config
	Dir      string
	Sink     sink.Options
	// Each value from FinishFile makes the samples so far readable by other
	// engines. The recording goes on in a new file.
	FinishFile <-chan struct{}
	// Events are stored with the recording, if they are sent before its context ends.
	Events <-chan schema.Event
	// Commands brings the pid of each command whose processes are to be followed.
	Commands <-chan int
}

// A Display shows how a recording goes. Any goroutine may call it.
type Display struct {
	// Print shows a line that stays. It must not block.
	Print func(string)
	// Live, if set, shows a line in the place of the last one that it showed.
	Live func(string)
	// Started, if set, is called once every stream has a sample.
	Started func()
	// flush, if set, waits for the lines that Print has queued.
	flush func()
}

// Run records until ctx ends or the plan's duration is over, and finishes the
// files. A plan that cannot be followed fails before anything is written.
func (p Plan) Run(ctx context.Context, display Display) error {
	p.Recorder.Warn, p.Sink.Warn = display.Print, display.Print
	p.Recorder.MaxSeries = capfile.MaxSeries
	if display.flush != nil {
		defer display.flush()
	}
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	}
	// This comes first, so that the guard is not the next to be killed.
	defer undo.Guard(&p.Recorder)()
	// When memory runs out, the kernel is to kill the recorder before the job. Raising the score needs no privilege.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	rec, err := recorder.Open(p.Recorder)
	if err != nil {
		return err
	}
	earlier, _ := os.ReadDir(p.Dir)
	files, err := sink.New(p.Dir, p.Sink)
	if err != nil {
		closeDevices(rec, display)
		return err
	}
	if len(earlier) > 0 {
		display.Print(p.Dir + " is not empty: adding to what is there")
	}
	host := rec.Recording().Host
	display.Print(opening(host, p.Dir, rec.Status()))

	ended := make(chan struct{})
	var watchers sync.WaitGroup
	watchers.Go(func() { p.watchGrowth(rec, files, display.Print, ended) })
	if display.Started != nil {
		watchers.Go(func() {
			<-rec.Started()
			display.Started()
		})
	}
	if display.Live != nil {
		watchers.Go(func() { showLive(rec, files, display.Live, ended) })
	}
	runCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	watchers.Go(func() {
		defer stop()
		p.serve(ctx, rec, files, ended)
	})
	err = rec.Run(runCtx, files)
	close(ended)

	// A device that is slow to close must not hold up the files, nor a slow disk the device.
	watchers.Go(func() { closeDevices(rec, display) })
	// Where both fail the cause is the disk, and Close tells what it cost.
	err = cmp.Or(files.Close(), err)
	watchers.Wait()
	for _, line := range summary(host, p.Dir, rec.Status(), files.BytesWritten(), err == nil) {
		display.Print(line)
	}
	return err
}

// serve passes on the plan's requests until ctx or the recording has ended.
func (p Plan) serve(ctx context.Context, rec *recorder.Recorder, files *sink.Sink, ended <-chan struct{}) {
	for {
		select {
		case event := <-p.Events:
			rec.AddEvent(event)
		case pid := <-p.Commands:
			rec.Watch(pid)
		case <-p.FinishFile:
			rec.Flush(ctx)
			files.FinishFile()
		case <-ctx.Done():
			for len(p.Events) > 0 {
				rec.AddEvent(<-p.Events)
			}
			return
		case <-ended:
			return
		}
	}
}

// closeDevices only warns, since the capture is no worse for a setting that stays on.
func closeDevices(rec *recorder.Recorder, display Display) {
	if err := rec.Close(); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			display.Print(line)
		}
	}
}
