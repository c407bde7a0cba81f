//go:build linux

package host

import (
	"bytes"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// files reads the kernel's small files into one buffer. prometheus/procfs takes several
// times as long for a thread's stat, and its garbage would have the collector stop the samplers.
type files struct {
	buffer [16 << 10]byte
	// gone is set if the last read failed because its file is no more.
	gone bool
}

// read returns a file's content, which holds until the next call, or nil if it cannot be read.
func (f *files) read(path string) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	size := 0
	if err == nil {
		size, err = unix.Read(fd, f.buffer[:])
		unix.Close(fd)
	}
	f.gone = errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH)
	if err != nil {
		return nil
	}
	return f.buffer[:size]
}

func number(text []byte) (uint64, bool) {
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil
}

// numberAfter returns the number that follows the first place where key starts a word.
func numberAfter(text []byte, key string) (uint64, bool) {
	follows := false
	for word := range bytes.FieldsSeq(text) {
		if follows {
			return number(word)
		}
		if rest, found := bytes.CutPrefix(word, []byte(key)); found && len(rest) > 0 {
			return number(rest)
		} else if found {
			follows = true
		}
	}
	return 0, false
}

// pressure returns the microseconds for which some task has stalled. That line is a pressure file's first.
func pressure(text []byte) (uint64, bool) {
	if !bytes.HasPrefix(text, []byte("some ")) {
		return 0, false
	}
	return numberAfter(text, "total=")
}

// schedule is a thread's schedstat.
type schedule struct{ runNs, waitNs, turns uint64 }

func parseSchedule(text []byte) (s schedule, ok bool) {
	into := []*uint64{&s.runNs, &s.waitNs, &s.turns}
	for word := range bytes.FieldsSeq(text) {
		if *into[0], ok = number(word); !ok {
			break
		}
		if into = into[1:]; len(into) == 0 {
			return s, true
		}
	}
	return schedule{}, false
}

// status is what is needed of a thread's stat.
type status struct {
	// name lies in the text that was parsed.
	name  []byte
	state byte
	// threads counts those of its process. exitCode is as wait(2) gives it, and only a zombie has one.
	majorFaults, threads, exitCode uint64
}

func parseStatus(text []byte) (s status, ok bool) {
	// The fields as proc_pid_stat(5) numbers them. The second is the name, which may hold anything.
	const stateField, majorFaultsField, threadsField, exitCodeField = 3, 12, 20, 52
	start, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if start < 0 || end < start {
		return s, false
	}
	s.name = text[start+1 : end]
	field := stateField
	for word := range bytes.FieldsSeq(text[end+1:]) {
		switch field {
		case stateField:
			s.state = word[0]
		case majorFaultsField:
			s.majorFaults, _ = number(word)
		case threadsField:
			if s.threads, ok = number(word); s.state != 'Z' {
				return s, ok
			}
		case exitCodeField:
			s.exitCode, _ = number(word)
		}
		field++
	}
	return s, ok
}
