package wrap

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// drainTimeout is how long the last output of a job that was told to end waits for a slow reader.
const drainTimeout = 2 * time.Second

// outputs stand for the command's standard output and error. If nil, it gets the wrapper's own.
type outputs struct {
	// all has one element if both are the same file.
	all []*output
	// ended becomes readable when the command has ended.
	ended  int
	copied chan struct{}
}

// openOutputs makes standard output a terminal, since a C program buffers any other file.
func openOutputs(watch func() io.Writer) (*outputs, error) {
	ended, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	stdout, err := openOutput(unix.Stdout, true, watch())
	if err != nil {
		return nil, err
	}
	o := &outputs{[]*output{stdout}, ended, make(chan struct{})}
	if sameFile(os.Stdout, os.Stderr) { // as after 2>&1, where their order must hold
		return o, nil
	}
	stderr, err := openOutput(unix.Stderr, term.IsTerminal(unix.Stderr), watch())
	if err != nil {
		return nil, err
	}
	o.all = append(o.all, stderr)
	return o, nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// descriptors returns the command's first three.
func (o *outputs) descriptors() []uintptr {
	if o == nil {
		return []uintptr{0, 1, 2}
	}
	return []uintptr{0, o.all[0].commandEnd.Fd(), o.all[len(o.all)-1].commandEnd.Fd()}
}

// start is called once the command has its descriptors.
func (o *outputs) start() {
	if o == nil {
		return
	}
	var copiers sync.WaitGroup
	for _, out := range o.all {
		out.commandEnd.Close()
		copiers.Go(func() { out.copy(o.ended) })
	}
	go func() {
		copiers.Wait()
		close(o.copied)
	}()
}

func (o *outputs) resize() {
	if o != nil {
		for _, out := range o.all {
			out.resize()
		}
	}
}

// finish waits until all that the command printed has passed on. A reader that
// is stuck must not keep a job from being ended, so a signal limits the wait.
func (o *outputs) finish(signals <-chan os.Signal, hurry bool) (err error) {
	if o == nil {
		return nil
	}
	_, _ = unix.Write(o.ended, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	var timeout <-chan time.Time
	for {
		if hurry && timeout == nil {
			timeout = time.After(drainTimeout)
		}
		select {
		case sig := <-signals:
			hurry = slices.Contains(endSignals, sig.(syscall.Signal))
		case <-timeout:
			return errors.New("its reader did not take it")
		case <-o.copied:
			return cmp.Or(o.all[0].err, o.all[len(o.all)-1].err)
		}
	}
}
