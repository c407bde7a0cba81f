package sink

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/schema"
)

// A keeper deletes a host's oldest files. It spares one that it cannot read, one
// under another name than a recorder gave it, and those of another recorder that still runs.
type keeper struct {
	// files are as they were when the store stood at listedAt. The first is the first to go.
	files    []keptFile
	listedAt *stage
	// told is set after the first deletion, and warned after the first that failed.
	told, warned bool
}

// A stage changes whenever a file is begun or finished.
type stage struct {
	number int
	open   bool
}

type keptFile struct {
	path         string
	size, lastNs int64
	recording    string
	number       int
}

// prune takes ages from the rows' times, which a step of the wall clock does not move.
func (k *keeper) prune(s *store, recording *schema.Recording, nowNs int64) {
	options := s.options
	if options.KeepSize == 0 && options.KeepAge == 0 {
		return
	}
	k.update(s, recording)
	total := k.total()
	if s.current != nil {
		total += s.current.ledger.Size
	}
	k.files = slices.DeleteFunc(k.files, func(file keptFile) bool {
		tooLarge := options.KeepSize > 0 && total > options.KeepSize
		tooOld := options.KeepAge > 0 && nowNs-file.lastNs > int64(options.KeepAge)
		if !tooLarge && !tooOld {
			return false
		}
		switch err := s.disk.remove(file.path); {
		case err == nil && !k.told:
			k.told = true
			options.Warn(fmt.Sprintf("deleted %s, which is beyond what is to be kept: this host's oldest files go from now on", file.path))
		case err != nil && !errors.Is(err, fs.ErrNotExist) && !k.warned:
			k.warned = true
			options.Warn(fmt.Sprintf("cannot delete %s: %v: the folder will grow past what is to be kept", file.path, withoutPath(err)))
		}
		total -= file.size
		return true
	})
}

// update lists the files again if the store has begun or finished one.
func (k *keeper) update(s *store, recording *schema.Recording) {
	if now := (stage{s.number, s.current != nil}); k.listedAt == nil || *k.listedAt != now {
		k.list(s.dir, recording)
		k.listedAt = &now
	}
}

func (k *keeper) total() (bytes int64) {
	for _, file := range k.files {
		bytes += file.size
	}
	return bytes
}

func (k *keeper) list(dir string, running *schema.Recording) {
	host := running.Host
	known := make(map[string]keptFile, len(k.files))
	for _, file := range k.files {
		known[file.path] = file
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed now is listed at the next rotation
	k.files = nil
	spared := map[string]bool{running.ID: false}
	isSpared := func(id string) bool {
		if _, asked := spared[id]; !asked {
			spared[id] = isRunning(dir, id)
		}
		return spared[id]
	}
	for _, entry := range entries {
		name := capfile.FinishedPath(entry.Name())
		if !entry.Type().IsRegular() || !capfile.IsFinished(name) || !strings.HasPrefix(name, capfile.HostPrefix(host)) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if file, ok := known[path]; ok {
			k.files = append(k.files, file)
		} else if file, ok := inspectKept(path, host, isSpared); ok {
			k.files = append(k.files, file)
		}
	}
	// Dates prove nothing against the running recording: an earlier one's clock may have been ahead.
	place := func(f keptFile) (last int, within int64) {
		if f.recording == running.ID {
			return 1, int64(f.number)
		}
		return 0, f.lastNs
	}
	slices.SortStableFunc(k.files, func(a, b keptFile) int {
		lastA, withinA := place(a)
		lastB, withinB := place(b)
		return cmp.Or(lastA-lastB, cmp.Compare(withinA, withinB))
	})
}

func inspectKept(path, host string, isSpared func(recording string) bool) (keptFile, bool) {
	r, err := capfile.Open(path)
	if err != nil {
		return keptFile{}, false
	}
	defer r.Close()
	recording := &r.Header.Recording
	named, _, _ := capfile.ParseName(path)
	if filepath.Base(capfile.FinishedPath(path)) != capfile.Name(recording, named.StartNs, r.Header.FileNumber) {
		return keptFile{}, false
	}
	if recording.Host != host || isSpared(recording.ID) || capfile.IsUnfinished(path) && writerOf(path, r.Header.Owner) != writerGone {
		return keptFile{}, false
	}
	var groups []capfile.GroupEntry
	if capfile.IsUnfinished(path) {
		var ledger *capfile.Ledger
		if ledger, _, err = r.Replay(); err == nil {
			groups = ledger.Groups
		}
	} else {
		groups, err = r.Groups()
	}
	file := keptFile{path: path, size: r.Size(), lastNs: recording.StartNs, recording: recording.ID, number: r.Header.FileNumber}
	for _, group := range groups {
		file.lastNs = max(file.lastNs, group.LastNs)
	}
	return file, err == nil
}
