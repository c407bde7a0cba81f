//go:build kernel && linux

package kerneltest

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A holder is a process with many QPs on rxe0.
type holder struct {
	*testing.T
	pid int
	in  io.Writer
	out io.Reader
}

func holdQueuePairs(t *testing.T, qps int) *holder {
	cmd := exec.Command(filepath.Join(filepath.Dir(binary), "hold-qps"), "rxe0", fmt.Sprint(qps))
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close(); _ = cmd.Wait() })
	h := &holder{t, cmd.Process.Pid, in, out}
	h.await("ready")
	return h
}

func (h *holder) await(want string) {
	var said string
	if _, err := fmt.Fscanln(h.out, &said); said != want {
		rest, _ := io.ReadAll(h.out)
		h.Fatalf("hold-qps said %s %s: %v", said, rest, err)
	}
}

func (h *holder) send(packets int) {
	fmt.Fprintln(h.in, packets)
	h.await("sent")
}

func TestSetsOfThousandsOfQPs(t *testing.T) {
	needsPatch(t)
	c := start(t, root, "--device rxe0 --per-qp pid --counter *sent_pkts --rate 2Hz --enable cc_rx_ce_pkts", "rxe0")
	large := holdQueuePairs(t, 1000)
	// The kernel cannot report the third process's set, and its dumps end there.
	// The recorder is paused so that it does not see that set while it is small.
	_ = c.cmd.Process.Signal(syscall.SIGSTOP)
	later, tooLarge, last := holdQueuePairs(t, 400), holdQueuePairs(t, 2700), holdQueuePairs(t, 1)
	_ = c.cmd.Process.Signal(syscall.SIGCONT)
	for _, h := range []*holder{large, later, last} {
		c.await(fmt.Sprint("--device *pid", h.pid))
	}
	large.send(100)
	later.send(20)
	tooLarge.send(400)
	last.send(3)
	c.await(fmt.Sprintf("--device *pid%d --from %s", large.pid, time.Now().Format(time.RFC3339Nano)))
	c.stop()

	c.expect("SELECT regexp_extract(device, 'pid(.*)|rxe0/1$'), sum(delta) FROM s WHERE counter LIKE '%sent_pkts' GROUP BY device ORDER BY 2",
		fmt.Sprintf("pid%d,3\npid%d,20\npid%d,100\nrxe0/1,523", last.pid, later.pid, large.pid))
	for _, stream := range c.metadata().Streams {
		if t.Logf("%+v", stream); stream.Failed > 0 {
			t.Errorf("reads of %s failed", stream.Device)
		}
	}
	for _, warning := range []string{"cannot report a set of over", "needs Linux 6.15"} {
		if !strings.Contains(c.stderr.String(), warning) {
			t.Errorf("no warning says %q", warning)
		}
	}
}
