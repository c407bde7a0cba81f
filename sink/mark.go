package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/schema"
)

// Mark starts a phase at the given time, for every host of the capture in dir.
// It needs no running recorder, and makes the folder if need be.
func Mark(dir, name string, at time.Time) error {
	mark := schema.Mark{TimeNs: at.UnixNano(), Name: name}
	if !time.Unix(0, mark.TimeNs).Equal(at) {
		return usage.Errorf("a mark's time must lie between 1970 and 2262")
	}
	if err := capture.CheckMark(mark); err != nil {
		return usage.Errorf("%w", err)
	}
	// Each host has its own file, as appends from several are not atomic on NFS.
	host, _ := os.Hostname()
	if err := appendMark(filepath.Join(dir, capfile.MarksName(host)), mark); err != nil {
		return fmt.Errorf("cannot write a mark to %s: %w", dir, withoutPath(err))
	}
	return nil
}

// appendMark does not sync: a mark is made from inside the job, which must not wait for a disk.
func appendMark(path string, mark schema.Mark) error {
	line, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if endsMidLine(out) {
		line = append([]byte{'\n'}, line...)
	}
	_, err = out.Write(append(line, '\n'))
	return errors.Join(err, out.Close())
}

func endsMidLine(f *os.File) bool {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = f.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}
