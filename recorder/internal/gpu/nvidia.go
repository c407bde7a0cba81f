//go:build linux

package gpu

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

const (
	program = "nvidia-smi"
	// The child is silent once it has let so many intervals pass.
	silentIntervals = 3
	// A child that has answered and then ended is started again after so many intervals.
	restartIntervals = 12
)

var errSilent = errors.New(program + " does not answer")

// NVIDIA follows the GPUs that nvidia-smi tells of.
type NVIDIA struct {
	Interval time.Duration
	Now      func() int64
	// Found is called once for each GPU, when it has a first sample.
	Found func(GPU)
	// Failed is called when the child has ended or fallen silent. answered is set if it had told of a GPU before.
	Failed func(err error, answered bool)

	mu sync.Mutex
	// latest holds each GPU's sample that has not been read yet, by its PCI address.
	latest map[string]*nvidiaSample
}

// Run returns when ctx has ended, and so has the child. It does nothing without nvidia-smi on PATH.
func (n *NVIDIA) Run(ctx context.Context) {
	if _, err := exec.LookPath(program); err != nil {
		return
	}
	n.latest = map[string]*nvidiaSample{}
	silence := time.AfterFunc(silentIntervals*n.Interval, func() {
		if ctx.Err() == nil {
			n.Failed(errSilent, true)
		}
	})
	defer silence.Stop()
	for {
		err := n.query(ctx, func() { silence.Reset(silentIntervals * n.Interval) })
		silence.Stop()
		if ctx.Err() != nil {
			return
		}
		answered := len(n.latest) > 0
		if n.Failed(err, answered); !answered {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartIntervals * n.Interval):
		}
	}
}

// query asks which fields the child knows, as one that it does not fails the whole query. Then it takes the samples.
func (n *NVIDIA) query(ctx context.Context, answered func()) error {
	known := map[string]bool{}
	if err := run(ctx, func(line string) { addKnownFields(known, line) }, "--help-query-gpu"); err != nil {
		return err
	}
	q := newQuery(known)
	err := run(ctx, func(line string) {
		if sample, ok := q.parse(line); ok {
			answered()
			n.take(sample, q)
		}
	}, "--query-gpu="+q.String(), "--format=csv,noheader,nounits", "-lms", fmt.Sprint(n.Interval.Milliseconds()))
	if err == nil {
		return errors.New(program + " has ended")
	}
	return err
}

func (n *NVIDIA) take(sample nvidiaSample, q query) {
	sample.timeNs = n.Now()
	n.mu.Lock()
	isNew := n.latest[sample.pciAddress] == nil
	n.latest[sample.pciAddress] = &sample
	n.mu.Unlock()
	if isNew {
		address := sample.pciAddress
		n.Found(GPU{Index: sample.index, PCIAddress: address, Counters: q.signals(), Read: func(values source.Values) (int64, error) { return n.read(address, values) }})
	}
}

func (n *NVIDIA) read(address string, values source.Values) (int64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	sample := n.latest[address]
	if sample.values == nil && n.Now()-sample.timeNs > int64(silentIntervals*n.Interval) {
		return 0, errSilent
	}
	maps.Copy(values, sample.values)
	sample.values = nil
	return sample.timeNs, nil
}

// run hands over each line that the child prints. It prints to a terminal, where no line waits in a buffer,
// and has a session of its own, so that Ctrl-C does not reach it.
func run(ctx context.Context, take func(line string), args ...string) error {
	// The signal at a parent's death belongs to the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ours, theirs, err := pty.Open()
	if err != nil {
		return fmt.Errorf("no terminal for %s: %w", program, err)
	}
	defer ours.Close()
	child := exec.CommandContext(ctx, program, args...)
	child.Stdout, child.Stderr = theirs, theirs
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	// The group, as nvidia-smi is a script around the real one on some hosts.
	child.Cancel = func() error { return syscall.Kill(-child.Process.Pid, syscall.SIGKILL) }
	err = child.Start()
	theirs.Close()
	if err != nil {
		return err
	}
	last := ""
	for lines := bufio.NewScanner(ours); lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); line != "" {
			last = line
			take(line)
		}
	}
	if err := child.Wait(); err != nil {
		return fmt.Errorf("%s has ended (%w) after %.120q", program, err, last)
	}
	return nil
}
