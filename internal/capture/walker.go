package capture

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/samples"
)

// decoders are lent for one row group at a time, so that an idle cursor holds little memory.
var decoders = sync.Pool{New: func() any { return new(capfile.Decoder) }}

// mostIdleFiles is how many files all walkers together keep open between their steps.
const mostIdleFiles = 32

var idleFiles atomic.Int32

// A position is a row group of a recording.
type position struct{ file, group int }

// A walker steps through the row groups that a selection needs, for verifying and reading alike.
type walker struct {
	recording *recording
	selection samples.Selection
	// slots maps the recording's series to their place in the selection, plus one.
	slots []int32
	// done is set for a series once it has had a row past the range.
	done    []bool
	pending int
	started bool
	next    position
	// lostRows is set if it goes on after an earlier snapshot, and the rows that followed that one have been deleted.
	lostRows bool

	// The file that it is in, if reader is set. Between steps, that is either idle or closed.
	opened       int
	reader       *capfile.Reader
	idle, closed bool
	groups       []capfile.GroupEntry
	// wanted has a bit for each of its series that is selected, or is allSeries.
	wanted string
	// prefetchAt is the offset in it from which to fetch further ahead.
	prefetchAt int64
}

func newWalker(recording *recording, selection samples.Selection) *walker {
	w := &walker{recording: recording, selection: selection,
		slots: make([]int32, len(recording.Series)), done: make([]bool, len(selection.Series))}
	for slot, series := range selection.Series {
		w.slots[series] = int32(slot + 1)
		if span := recording.Series[series].Span; span.LastNs < selection.FromNs || span.FirstNs > selection.ToNs {
			w.done[slot] = true
		} else {
			w.pending++
		}
	}
	if older := recordingOf(selection.After); older != nil {
		w.skipPast(older)
	}
	return w
}

// skipPast starts at the first commit that an earlier snapshot does not have.
func (w *walker) skipPast(older *recording) {
	files, last := w.recording.files, older.files[len(older.files)-1]
	at, found := slices.BinarySearchFunc(files, last.Number, func(f *file, number int) int { return f.Number - number })
	w.started, w.next = true, position{file: at}
	if found {
		w.next.group = last.source.commits
	} else {
		w.lostRows = at < len(files) && (last.Unfinished || files[at].Number > last.Number+1)
	}
}

func (w *walker) close() {
	if w.idle {
		idleFiles.Add(-1)
	}
	if w.reader != nil && !w.closed {
		w.reader.Close()
	}
	w.reader, w.groups, w.idle, w.closed = nil, nil, false, false
}

// rest closes the file until the next step, unless few are open. So any number of hosts can be read in step.
func (w *walker) rest() {
	if w.reader == nil || w.idle || w.closed {
		return
	}
	if w.idle = idleFiles.Add(1) <= mostIdleFiles; !w.idle {
		idleFiles.Add(-1)
		w.reader.Close()
		w.closed = true
	}
}

// file returns the file that was opened last.
func (w *walker) file() *file { return w.recording.files[w.opened] }

// slot returns the place in the selection of one of the open file's series, or -1.
func (w *walker) slot(run *capfile.Run) int { return int(w.slots[w.file().series[run.Series]]) - 1 }

func (w *walker) wants(run *capfile.Run) bool {
	slot := w.slot(run)
	return slot >= 0 && !w.done[slot]
}

// open leaves no groups if the file has none of the series, or a live recorder has deleted it.
func (w *walker) open(index int) (err error) {
	if w.reader != nil && w.opened == index && (!w.closed || w.next.group >= len(w.groups) || w.reopen()) {
		return nil
	}
	w.close()
	w.opened, w.prefetchAt = index, 0
	file := w.file()
	wanted, count := make([]byte, len(file.series)/8+1), 0
	for i, series := range file.series {
		if w.slots[series] > 0 {
			wanted[i/8] |= 1 << (i % 8)
			count++
		}
	}
	if w.wanted = string(wanted); count == 0 {
		return nil
	} else if count == len(file.series) {
		w.wanted = allSeries
	}
	if w.reader, err = capfile.OpenFile(file.source.file); err != nil {
		return err
	}
	if w.groups = file.source.groups; !file.Unfinished {
		w.groups, err = w.reader.Groups()
	}
	return err
}

func (w *walker) reopen() bool {
	w.closed = w.reader.Reopen() != nil
	return !w.closed
}

// rewind finds the first row group: the last in which each series still has a row before the range.
func (w *walker) rewind(decoder *capfile.Decoder) error {
	from := w.selection.FromNs
	lacking := map[int]bool{}
	for slot, series := range w.selection.Series {
		if !w.done[slot] && w.recording.Series[series].FirstNs < from {
			lacking[slot] = true
		}
	}
	files := w.recording.files
	w.next = position{file: slices.IndexFunc(files, func(f *file) bool { return f.Rows > 0 && f.LastNs >= from })}
	if from <= w.recording.FirstNs {
		return nil
	}
	// Streams lag each other, so a file or group can end later than the next one does.
	earliest := w.next.file
	for index := len(files) - 1; index >= 0 && (index >= earliest || len(lacking) > 0); index-- {
		if files[index].Rows == 0 || index > earliest && files[index].FirstNs >= from {
			continue
		}
		if err := w.open(index); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		w.next = position{file: index, group: len(w.groups)}
		for at, group := range slices.Backward(w.groups) {
			if group.Rows > 0 && (group.LastNs >= from || len(lacking) > 0) {
				w.next.group = at
			}
			if group.Rows == 0 || group.FirstNs >= from || len(lacking) == 0 {
				continue
			}
			runs, err := decoder.Seek(w.reader, group, len(w.file().series))
			if err != nil {
				return err
			}
			for _, run := range runs {
				if run.FirstNs < from {
					delete(lacking, w.slot(&run))
				}
			}
		}
	}
	return nil
}

// step points the decoder at the next row group, and calls visit. It returns
// false if there is none. After a file that is missing, it calls gap.
func (w *walker) step(gap func(), visit func(*capfile.Decoder, capfile.GroupEntry) error) (bool, error) {
	if w.pending == 0 {
		return false, nil
	}
	decoder := decoders.Get().(*capfile.Decoder)
	defer decoders.Put(decoder)
	defer w.rest()
	if !w.started {
		w.started = true
		if err := w.rewind(decoder); err != nil {
			return false, samples.Problem{Path: w.file().Path, Err: err}
		}
	}
	for files := w.recording.files; w.next.file >= 0 && w.next.file < len(files); w.next = (position{file: w.next.file + 1}) {
		if at := w.next; at.group == 0 && at.file > 0 && files[at.file].Number != files[at.file-1].Number+1 {
			gap()
		}
		switch err := w.open(w.next.file); {
		case errors.Is(err, fs.ErrNotExist):
			gap()
		case err != nil:
			return false, samples.Problem{Path: w.file().Path, Err: err}
		case w.next.group < len(w.groups):
			w.prefetch()
			w.next.group++
			if err := w.visitGroup(decoder, w.groups[w.next.group-1], visit); err != nil {
				return false, samples.Problem{Path: w.file().Path, Err: err}
			}
			return true, nil
		}
	}
	return false, nil
}

func (w *walker) visitGroup(decoder *capfile.Decoder, group capfile.GroupEntry, visit func(*capfile.Decoder, capfile.GroupEntry) error) error {
	runs, err := decoder.Seek(w.reader, group, len(w.file().series))
	if err != nil {
		return err
	}
	if err := visit(decoder, group); err != nil {
		return err
	}
	if w.selection.ToNs >= w.recording.LastNs {
		return nil
	}
	for i := range runs {
		if run := &runs[i]; w.wants(run) && (run.LastNs > w.selection.ToNs || w.isFinal(run)) {
			w.done[w.slot(run)] = true
			w.pending--
		}
	}
	return nil
}

// isFinal reports whether the run reaches its series' last time.
func (w *walker) isFinal(run *capfile.Run) bool {
	return run.LastNs == w.recording.Series[w.file().series[run.Series]].LastNs
}
