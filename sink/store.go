package sink

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/diskroom"
	"github.com/rdmarec/rdmarec/internal/publish"
	"github.com/rdmarec/rdmarec/schema"
)

// failuresToAbandon is how often a file may fail in a row before a new one is tried.
const failuresToAbandon = 3

// A store puts commits into files. Each of its steps can be repeated after an error.
type store struct {
	dir     string
	options Options
	disk    disk
	written *atomic.Int64
	room    *diskroom.Room
	// running is held open to tell other recorders that this one is not over.
	running *os.File

	current  *openFile
	number   int
	failures int
	keeper   keeper
	// recording is that of the last commit.
	recording *schema.Recording
}

// An openFile is the file being written.
type openFile struct {
	file
	path   string
	ledger *capfile.Ledger
	opened time.Time
	ticks  capfile.Span
	// start holds the file's first bytes until the first commit is stored.
	start []byte
	// dirty is set if bytes of a failed write may lie past the ledger's size.
	dirty bool
	// sealed is set once the footer has been tried, after which no rows may follow.
	sealed bool
	// tailSize is set once the footer is synced.
	tailSize int64
	renamed  bool
}

func (s *store) append(c *commit) error {
	if c.endsFile {
		// If the disk fails, the file stays sealed and the next commit tries again.
		_ = s.finish(false)
		return nil
	}
	recording := &c.progress.Recording
	err := s.checkRoom(c)
	if err == nil {
		err = s.tryAppend(c)
	}
	if err == nil {
		s.failures, s.recording = 0, recording
		s.current.ticks.Extend(c.group.Ticks())
		s.keeper.prune(s, recording, c.endNs())
		return nil
	}
	s.failures++
	switch {
	case isFull(err):
		// What is not to be kept may be just what fills the disk.
		s.keeper.prune(s, recording, c.endNs()+int64(time.Since(c.queuedAt)))
	case s.current != nil && s.shouldAbandon(err):
		s.failures = 0
		if s.finish(false) != nil {
			s.abandon()
		}
	}
	return err
}

// checkRoom holds back rows alone: a footer is small, and a file needs it.
func (s *store) checkRoom(c *commit) error {
	if keep := s.options.KeepSize; keep > 0 && s.keeper.listedAt == nil {
		s.keeper.update(s, &c.progress.Recording)
		// A commit is written before the oldest file goes.
		s.room.Allow(keep + s.options.RotateSize - s.keeper.total())
	}
	if s.room.Reserved > 0 && c.size() > s.room.Left() {
		return errReserved
	}
	return nil
}

// countLost stores that the commits' reads were dropped, and their events, so that the recording still accounts for every deadline.
func (s *store) countLost(commits []*commit) error {
	var lost schema.Progress
	places := map[int]int{}
	for _, c := range commits {
		if c.endsFile {
			continue
		}
		lost.Recording, lost.Ports, lost.Events = c.progress.Recording, c.progress.Ports, append(lost.Events, c.progress.Events...)
		for _, stream := range c.progress.Streams {
			stream.Dropped, stream.Reads = stream.Dropped+stream.Reads, 0
			if i, seen := places[stream.ID]; seen {
				lost.Streams[i].Counts = lost.Streams[i].Add(stream.Counts)
			} else {
				places[stream.ID], lost.Streams = len(lost.Streams), append(lost.Streams, stream)
			}
		}
	}
	return s.tryAppend(&commit{group: &capfile.Group{}, progress: lost})
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// shouldAbandon reports whether the trouble may be this file's alone, as with a
// stale NFS handle or a limit on file size.
func (s *store) shouldAbandon(err error) bool {
	if s.failures < failuresToAbandon {
		return false
	}
	// Rows that stayed behind in this file would count twice.
	return s.current.cleanUp() == nil || errors.Is(err, syscall.ESTALE)
}

// isGone reports whether the file has been deleted, moved or replaced, perhaps with its folder.
func (f *openFile) isGone() bool {
	named, err := os.Stat(capfile.UnfinishedPath(f.path, ""))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	}
	open, err := f.Stat()
	return err == nil && !os.SameFile(named, open)
}

// leaveIfGone ends a file that nobody could find after a crash.
func (s *store) leaveIfGone() {
	f := s.current
	if f == nil || f.renamed || !f.isGone() {
		return
	}
	outcome := "its samples are put back, and the recording goes on in a new file"
	// There is no second try: it may have been deleted to make room, which it holds while it is open.
	if err := s.finish(false); err != nil {
		s.abandon()
		outcome = fmt.Sprintf("its samples cannot be put back (%v); the recording goes on in a new file", withoutPath(err))
	}
	s.options.Warn(fmt.Sprintf("the file being written in %s was deleted or moved: %s", s.dir, outcome))
}

func (s *store) tryAppend(c *commit) error {
	s.leaveIfGone()
	for {
		if s.current != nil && s.isDue(c) {
			if err := s.finish(false); err != nil {
				return err
			}
		}
		if s.current == nil {
			if err := s.create(c); err != nil {
				return err
			}
		}
		entry, err := s.current.ledger.Prepare(c.group, c.progress)
		if err == nil {
			return s.write(entry)
		}
		if s.current.start != nil {
			return err
		}
		s.current.sealed = true
	}
}

// isDue reports whether the current file ends before this commit.
func (s *store) isDue(c *commit) bool {
	f, span := s.current, c.group.Ticks()
	if f.sealed || f.ledger.Rows == 0 {
		return f.sealed
	}
	// A commit goes with the file in which most of its time falls.
	age := time.Duration(span.FirstNs + (span.LastNs-span.FirstNs)/2 - f.ticks.FirstNs)
	if span.Rows == 0 {
		age = time.Since(f.opened)
	}
	return age > s.options.Rotate || f.ledger.Size+c.group.Size() > s.options.RotateSize
}

func (s *store) create(c *commit) error {
	recording := &c.progress.Recording
	path := filepath.Join(s.dir, capfile.Name(recording, cmp.Or(c.group.Ticks().FirstNs, time.Now().UnixNano()), s.number+1))
	created, err := s.disk.create(capfile.UnfinishedPath(path, ""))
	if err != nil {
		return err
	}
	s.number++
	s.announce(recording)
	ledger, start := capfile.Begin(capfile.Header{Recording: *recording, FileNumber: s.number, Owner: claim(created)})
	s.current = &openFile{file: created, path: path, ledger: ledger, opened: time.Now(), start: start}
	return nil
}

// announce is repeated for each file, since the folder may be a new one.
func (s *store) announce(recording *schema.Recording) {
	earlier := s.running
	s.running = markRunning(s.dir, recording.ID)
	earlier.Close()
}

func (s *store) write(entry *capfile.Entry) error {
	f := s.current
	offset := f.ledger.Size - int64(len(f.start))
	if err := f.writeDurably(offset, append(f.start[:len(f.start):len(f.start)], entry.Frame...), entry.Body); err != nil {
		return err
	}
	if f.start != nil {
		if err := s.disk.syncFolder(s.dir); err != nil {
			return err
		}
	}
	f.ledger.Record(entry)
	f.start, f.dirty = nil, false
	s.written.Add(f.ledger.Size - offset)
	return nil
}

// writeDurably always writes all of the bytes anew: after a failed sync, Linux
// counts the pages as clean, and a second sync alone would store nothing.
func (f *openFile) writeDurably(offset int64, parts ...[]byte) error {
	f.dirty = true
	for _, part := range parts {
		if _, err := f.WriteAt(part, offset); err != nil {
			return err
		}
		offset += int64(len(part))
	}
	return f.Sync()
}

// cleanUp takes back what a failed write left.
func (f *openFile) cleanUp() error {
	if f.dirty {
		if err := errors.Join(f.Truncate(f.ledger.Size-int64(len(f.start))), f.Sync()); err != nil {
			return err
		}
		f.dirty = false
	}
	return nil
}

// finish gives the current file, if there is one, its footer and its final name.
func (s *store) finish(last bool) error {
	if last && s.current == nil && s.recording != nil {
		// The last file was finished early, and only a footer can say that the recording ended well.
		if err := s.tryAppend(&commit{group: &capfile.Group{}, progress: schema.Progress{Recording: *s.recording}}); err != nil {
			s.abandon()
			return err
		}
	}
	f := s.current
	if f == nil || f.start != nil {
		s.abandon()
		return nil
	}
	f.sealed = true
	if f.tailSize == 0 {
		if err := f.cleanUp(); err != nil {
			return err
		}
		tail := f.ledger.Tail(last)
		if err := f.writeDurably(f.ledger.Size, tail); err != nil {
			return err
		}
		f.tailSize, f.dirty = int64(len(tail)), false
		s.written.Add(f.tailSize)
	}
	if !f.renamed {
		if err := s.rename(f); err != nil {
			return err
		}
		f.renamed = true
	}
	if err := s.disk.syncFolder(s.dir); err != nil {
		return err
	}
	s.abandon()
	return nil
}

// rename replaces any copy that recover has published. If the file was deleted
// meanwhile, as by recover --force, it is copied back from its open descriptor.
func (s *store) rename(f *openFile) error {
	if !f.isGone() {
		return s.disk.rename(capfile.UnfinishedPath(f.path, ""), f.path)
	}
	if err := makeFolder(s.dir); err != nil {
		return err
	}
	return publish.File(f.path, copyOf(io.NewSectionReader(f, 0, f.ledger.Size+f.tailSize)))
}

// abandon closes the current file as it is. One that holds no commit is deleted, and its number used again.
func (s *store) abandon() {
	f := s.current
	if f == nil {
		return
	}
	f.Close()
	s.current = nil
	if f.start != nil && s.disk.remove(capfile.UnfinishedPath(f.path, "")) == nil {
		s.number--
	}
}
