//go:build linux

package sysfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// openFiles returns a reader of files with these contents, a sample for it, and its warnings.
func openFiles(t *testing.T, format Format, timing source.Timing, contents ...string) (*reader, *source.Sample, []string) {
	t.Helper()
	dir := t.TempDir()
	var names, warnings []string
	for i, content := range contents {
		names = append(names, "file"+strconv.Itoa(i))
		if err := os.WriteFile(filepath.Join(dir, names[i]), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	options := &source.Options{Clock: clock.New(), Warn: func(format string, args ...any) {
		warnings = append(warnings, fmt.Sprintf(format, args...))
	}}
	var port source.Port
	port.Device, port.Driver = "nic/1", "ionic"
	r, err := Open(options, port, dir, names, format, timing)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	r.(source.FileReader).Prepare(len(names))
	return r.(*reader), source.NewSample(len(names), timing), warnings
}

func read(r *reader, sample *source.Sample) (values string, err error) {
	sample.Reset()
	err = r.Read(sample)
	for i, value := range sample.Values {
		if sample.Has(i) {
			values += fmt.Sprint(value, " ")
		} else {
			values += "- "
		}
	}
	return values, err
}

// failFile makes a file's reads fail with *err, and counts the tries.
func failFile(r *reader, i int, err *error) (tries *int) {
	tries = new(int)
	others := r.pread
	r.pread = func(fd int, into []byte, offset int64) (int, error) {
		if fd != r.files[i].fd || *err == nil {
			return others(fd, into, offset)
		}
		*tries++
		return -1, *err
	}
	return tries
}

func TestOddContents(t *testing.T) {
	r, sample, warnings := openFiles(t, Plain, source.PerValue, "1", "2\n\n", "N/A (no PMA)\n", "18446744073709551615\n", fmt.Sprintf("%070d", 5), "0\n")
	if values, err := read(r, sample); values != "1 2 - - - 0 " || err != nil {
		t.Errorf("got %s, %v", values, err)
	}
	if want := `[nic/1: leaving out file2 and 1 more files: it holds "N/A (no PMA)"]`; fmt.Sprint(warnings) != want {
		t.Errorf("warned %q, want %s", warnings, want)
	}
}

func TestAFileThatFailsFromTheStartIsNamed(t *testing.T) {
	r, sample, warnings := openFiles(t, Plain, source.PerValue, "", "2")
	if values, err := read(r, sample); values != "- 2 " || err != nil {
		t.Errorf("got %s, %v", values, err)
	}
	if want := "[nic/1: leaving out file0: the file is empty]"; fmt.Sprint(warnings) != want {
		t.Errorf("warned %q, want %s", warnings, want)
	}
	r, sample, warnings = openFiles(t, Plain, source.PerValue, "", "")
	if _, err := read(r, sample); !errors.Is(err, errEmpty) || len(warnings) > 0 {
		t.Errorf("where all fail, got %v and the warnings %q", err, warnings)
	}
}

func TestEachValueHasTheTimeOfItsOwnRead(t *testing.T) {
	r, sample, _ := openFiles(t, Plain, source.PerValue, "1", "2", "3")
	var starts, ends []int64
	r.pread = func(fd int, into []byte, offset int64) (int, error) {
		starts = append(starts, r.clock.Now())
		time.Sleep(2 * time.Millisecond)
		ends = append(ends, r.clock.Now())
		return unix.Pread(fd, into, offset)
	}
	if _, err := read(r, sample); err != nil {
		t.Fatal(err)
	}
	for i := range starts {
		from := sample.Times[i] - sample.Took[i]/2
		to := from + sample.Took[i]
		if from > starts[i] || to < ends[i] || i > 0 && from < ends[i-1] || i < 2 && to > starts[i+1] {
			t.Errorf("value %d is timed from %d to %d, but reads began at %d and ended at %d", i, from, to, starts, ends)
		}
	}
}

func TestAFailingFileRestsWhileOthersAreRead(t *testing.T) {
	r, sample, _ := openFiles(t, Plain, source.PerValue, "1", "2")
	fault := error(unix.EINVAL)
	tries := failFile(r, 0, &fault)
	start := r.clock.Now()
	if _, err := read(r, sample); !errors.Is(err, fault) {
		t.Fatalf("the first failure gives %v", err)
	}
	for *tries < 3 {
		if values, err := read(r, sample); values != "- 2 " || err != nil {
			t.Fatalf("got %s, %v", values, err)
		}
	}
	if took := r.clock.Now() - start; took < 3*firstRest {
		t.Errorf("tried three times in %d ns", took)
	}
	fault = nil
	time.Sleep(time.Duration(4 * firstRest))
	if values, err := read(r, sample); values != "1 2 " || err != nil {
		t.Errorf("after the fault, got %s, %v", values, err)
	}
}

func TestReadsFailWhileNoFileWorks(t *testing.T) {
	r, sample, _ := openFiles(t, Plain, source.PerValue, "1")
	var fault error
	failFile(r, 0, &fault)
	for _, step := range [][2]error{{unix.EIO, unix.EIO}, {unix.EIO, unix.EIO}, {nil, nil}, {unix.ENODEV, source.ErrGone}} {
		fault = step[0]
		if values, err := read(r, sample); !errors.Is(err, step[1]) || err == nil && values != "1 " {
			t.Errorf("with %v, got %s, %v", fault, values, err)
		}
	}
}

func TestReadDoesNotAllocate(t *testing.T) {
	plain, plainSample, _ := openFiles(t, Plain, source.PerValue, "1\n", "N/A", "")
	stamped, stampedSample, _ := openFiles(t, Stamped, source.ByDriver, "1234@1700000000.000000042\n")
	if n := testing.AllocsPerRun(100, func() { _, _ = plain.Read(plainSample), stamped.Read(stampedSample) }); n != 0 {
		t.Errorf("%v allocations for a sample", n)
	}
	if plainSample.Values[0] != 1 || stampedSample.Values[0] != 1234 || stampedSample.Times[0] != 1700000000000000042 {
		t.Errorf("read %+v and %+v", plainSample, stampedSample)
	}
}
