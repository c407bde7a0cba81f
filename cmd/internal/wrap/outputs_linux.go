package wrap

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// drainTimeout is how long the last output of a job that was told to end waits for a slow reader.
const drainTimeout = 2 * time.Second

// An output shows a watcher what the command writes to one file.
type output interface {
	// descriptor is what the command gets to write to.
	descriptor() int
	// watch is called once the command has it. The descriptor ended becomes readable when the command has ended.
	watch(ended int) error
}

// A kind says how a file is watched.
type kind int

const (
	unwritable  kind = iota // the command's writes fail, so there is nothing to see
	unwatchable             // only the device itself knows how to answer a write
	asFile
	asPipe
	asTerminal
)

// A destination is one of the wrapper's own outputs.
type destination struct {
	fd, flags int
	stat      unix.Stat_t
	kind      kind
}

// discarding are the devices /dev/null and /dev/zero.
var discarding = []uint64{unix.Mkdev(1, 3), unix.Mkdev(1, 5)}

func inspect(fd int) destination {
	d := destination{fd: fd}
	d.flags, _ = unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	err := unix.Fstat(fd, &d.stat)
	switch format := d.stat.Mode & unix.S_IFMT; {
	case err != nil, d.flags&unix.O_ACCMODE == unix.O_RDONLY, isReady(fd, 0):
		d.kind = unwritable
	case format == unix.S_IFREG:
		d.kind = asFile
	case format == unix.S_IFIFO, format == unix.S_IFSOCK, format == unix.S_IFCHR && slices.Contains(discarding, d.stat.Rdev):
		d.kind = asPipe
	case term.IsTerminal(fd):
		d.kind = asTerminal
	default:
		d.kind = unwatchable
	}
	return d
}

func (d *destination) open(watcher io.Writer) (output, error) {
	switch d.kind {
	case asFile:
		return followFile(d.fd, &d.stat, d.flags, watcher)
	case asPipe:
		return openPipe(d.fd, watcher)
	case asTerminal:
		return openTerminal(d.fd, watcher)
	}
	return nil, errors.New("it is a device")
}

// outputs stand for the command's standard output and error. If nil, it gets the wrapper's own.
type outputs struct {
	all []output
	// files are the command's first three descriptors.
	files []uintptr
	// ended becomes readable when the command has ended.
	ended   int
	watched chan error
}

// openOutputs leaves in place an output that cannot be watched.
func openOutputs(watch func() io.Writer, warn func(string)) (*outputs, error) {
	ended, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	o := &outputs{files: []uintptr{0, 1, 2}, ended: ended, watched: make(chan error, 1)}
	open := func(d destination, name string) {
		if d.kind == unwritable {
			return
		}
		out, err := d.open(watch())
		if err != nil {
			warn(fmt.Sprintf("the command's %s is not watched: %v", name, err))
			return
		}
		o.all, o.files[d.fd] = append(o.all, out), uintptr(out.descriptor())
	}
	stdout, stderr := inspect(unix.Stdout), inspect(unix.Stderr)
	open(stdout, "standard output")
	switch {
	case stdout.kind != stderr.kind || stdout.stat.Dev != stderr.stat.Dev || stdout.stat.Ino != stderr.stat.Ino:
		open(stderr, "standard error")
	case o.files[1] != 1: // as after 2>&1, where their order must hold
		o.files[2] = o.files[1]
	}
	return o, nil
}

// descriptors returns the command's first three.
func (o *outputs) descriptors() []uintptr {
	if o == nil {
		return []uintptr{0, 1, 2}
	}
	return o.files
}

// start is called once the command has its descriptors.
func (o *outputs) start() {
	if o == nil {
		return
	}
	var watchers errgroup.Group
	for _, out := range o.all {
		watchers.Go(func() error { return out.watch(o.ended) })
	}
	go func() { o.watched <- watchers.Wait() }()
}

func (o *outputs) resize() {
	if o == nil {
		return
	}
	for _, out := range o.all {
		if p, ok := out.(*passage); ok && p.terminal != nil {
			p.terminal.resize()
		}
	}
}

// finish waits until all that the command printed has passed on. A reader that
// is stuck must not keep a job from being ended, so a signal limits the wait.
func (o *outputs) finish(signals <-chan os.Signal, hurry bool) error {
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
			return errors.New("some of the command's output is lost: its reader did not take it")
		case err := <-o.watched:
			if err != nil {
				return fmt.Errorf("the command's output was not watched to its end: %w", err)
			}
			return nil
		}
	}
}
