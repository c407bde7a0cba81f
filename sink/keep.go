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

// A keeper deletes a host's oldest files. It goes by what a file holds, not by
// its name, and spares one that it cannot read or that is still being written.
type keeper struct {
	// files are as they were when the store stood at listedAt. The first is the first to go.
	files    []keptFile
	listedAt *stage
	warned   bool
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
	if now := (stage{s.number, s.current != nil}); k.listedAt == nil || *k.listedAt != now {
		k.list(s.dir, recording)
		k.listedAt = &now
	}
	var total int64
	if s.current != nil {
		total = s.current.ledger.Size
	}
	for _, file := range k.files {
		total += file.size
	}
	k.files = slices.DeleteFunc(k.files, func(file keptFile) bool {
		tooLarge := options.KeepSize > 0 && total > options.KeepSize
		tooOld := options.KeepAge > 0 && nowNs-file.lastNs > int64(options.KeepAge)
		if !tooLarge && !tooOld {
			return false
		}
		if err := s.disk.remove(file.path); err != nil && !errors.Is(err, fs.ErrNotExist) && !k.warned {
			k.warned = true
			options.Warn(fmt.Sprintf("cannot delete %s: %v: the folder will grow past what is to be kept", file.path, withoutPath(err)))
		}
		total -= file.size
		return true
	})
}

func (k *keeper) list(dir string, running *schema.Recording) {
	host := running.Host
	known := make(map[string]keptFile, len(k.files))
	for _, file := range k.files {
		known[file.path] = file
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed now is listed at the next rotation
	k.files = nil
	for _, entry := range entries {
		name := capfile.FinishedPath(entry.Name())
		if !entry.Type().IsRegular() || !capfile.IsFinished(name) || !strings.HasPrefix(name, capfile.HostPrefix(host)) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if file, ok := known[path]; ok {
			k.files = append(k.files, file)
		} else if file, ok := inspectKept(path, host); ok {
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

func inspectKept(path, host string) (keptFile, bool) {
	r, err := capfile.Open(path)
	if err != nil {
		return keptFile{}, false
	}
	defer r.Close()
	if r.Header.Recording.Host != host || capfile.IsUnfinished(path) && writerOf(path, r.Header.Owner) != writerGone {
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
	file := keptFile{path: path, size: r.Size(), lastNs: r.Header.Recording.StartNs, recording: r.Header.Recording.ID, number: r.Header.FileNumber}
	for _, group := range groups {
		file.lastNs = max(file.lastNs, group.LastNs)
	}
	return file, err == nil
}
