package capture

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/storage"
)

// AppendMarks adds lines to this host's marks file in dir, unless that would
// grow beyond maxBytes. Each host has its own file, as appends from several are
// not atomic on NFS. It does not sync: a job must not wait for a disk.
func AppendMarks(dir string, lines []MarkLine, maxBytes int64) error {
	host, _ := os.Hostname()
	out, err := os.OpenFile(filepath.Join(dir, capfile.MarksName(host)), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(appendLines(out, lines, maxBytes), out.Close())
}

func appendLines(out *os.File, lines []MarkLine, maxBytes int64) error {
	info, err := out.Stat()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	var last [1]byte
	if _, err := out.ReadAt(last[:], info.Size()-1); err == nil && last[0] != '\n' {
		text.WriteByte('\n')
	}
	encoder := json.NewEncoder(&text)
	for _, line := range lines {
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	if info.Size()+int64(text.Len()) > maxBytes {
		return fmt.Errorf("this host's marks would exceed %d MiB", maxBytes>>20)
	}
	_, err = out.Write(text.Bytes())
	return err
}

// HasOutputMarks reports whether a command's output has made a mark in dir since the given time.
func HasOutputMarks(dir string, sinceNs int64) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if !capfile.IsMarks(entry.Name()) {
			return false
		}
		lines, _ := readMarksFile(storage.Local(filepath.Join(dir, entry.Name())), 0)
		return slices.ContainsFunc(lines, func(line MarkLine) bool { return line.Output != nil && line.TimeNs >= sinceNs })
	})
}
