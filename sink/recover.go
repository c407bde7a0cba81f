package sink

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture"
	"github.com/rdmarec/rdmarec/internal/publish"
)

// RecoverOptions adjust [Recover].
type RecoverOptions struct {
	// Force deletes an unfinished file even if its writer may still run.
	// It does not delete one that could not be read to its end.
	Force bool
}

// A Recovery says what became of one unfinished file.
type Recovery struct {
	Path string
	// Finished is the file that other readers can open. It is empty if there were no rows to save.
	Finished string
	Samples  int64
	// Kept says why the unfinished file is still there. It is empty if it was deleted.
	Kept string
	// NeedsForce is set if it was kept only because nobody can tell whether its writer has gone.
	NeedsForce bool
	// Err is set if all or part of the file could not be recovered.
	Err error
}

type writerState int

const (
	writerUnknown writerState = iota
	writerRunning
	writerGone
)

// Recover publishes a finished copy of each unfinished file that the paths name
// or hold. It never changes such a file, and deletes it only if its writer has
// gone. It is safe to repeat, to interrupt, and to run beside a recorder.
func Recover(ctx context.Context, paths []string, options RecoverOptions) ([]Recovery, error) {
	files, problems, err := capture.Find(ctx, paths)
	if err != nil {
		return nil, err
	}
	if len(files)+len(problems) == 0 {
		return nil, capture.NoSamples(paths)
	}
	var results []Recovery
	for _, problem := range problems {
		results = append(results, Recovery{Path: problem.Path, Kept: "it cannot be read", Err: withoutPath(problem.Err)})
	}
	for _, path := range files {
		if err := ctx.Err(); err != nil {
			return results, err
		}
		if !capfile.IsUnfinished(path) {
			continue
		}
		result := Recovery{Path: path, Kept: "it could not be recovered"}
		if err := result.recover(options); errors.Is(err, errVanished) {
			continue
		} else if err != nil {
			result.Err = withoutPath(err)
		}
		results = append(results, result)
	}
	return results, nil
}

// errVanished says that the writer, or another recovery, got there first.
var errVanished = errors.New("the file is gone")

func (result *Recovery) recover(options RecoverOptions) error {
	// The writer is judged before the file is measured: one that ended in between may have added rows.
	r, err := capfile.Open(result.Path)
	writer := writerUnknown
	if err == nil {
		writer = writerOf(result.Path, r.Header.Owner)
		r.Close()
		r, err = capfile.Open(result.Path)
	}
	ending := capfile.Clean
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errVanished
	case err == nil:
		ending, err = result.publish(r)
		r.Close()
		if err != nil {
			return err
		}
	case !errors.Is(err, capfile.ErrEmpty):
		return err
	}

	switch {
	case ending == capfile.Damaged:
		result.Kept = "it is damaged"
		return ErrDamaged
	case writer == writerRunning && !options.Force:
		result.Kept = "its writer is running"
	case ending == capfile.Torn:
		result.Kept = "its last second or so cannot be read"
	case writer == writerUnknown && !options.Force:
		result.Kept, result.NeedsForce = "its writer may still run", true
	default:
		return result.deleteOriginal()
	}
	return nil
}

func (result *Recovery) publish(r *capfile.Reader) (capfile.Ending, error) {
	ledger, ending, err := r.Replay()
	if err != nil || len(ledger.Groups) == 0 {
		return ending, err
	}
	finished := capfile.FinishedPath(result.Path)
	covers := func(path string) (bool, error) { return coversLedger(path, ledger) }
	if done, err := covers(finished); err != nil {
		return ending, err
	} else if !done {
		contents := io.MultiReader(r.Prefix(ledger.Size), bytes.NewReader(ledger.Tail(false)))
		rename := func(draft, finished string) error { return replaceShorter(draft, finished, covers) }
		if err := publish.FileWith(finished, copyOf(contents), rename); err != nil {
			return ending, err
		}
	}
	result.Finished, result.Samples = finished, ledger.Rows
	// Whoever published a file that was already there may not have synced its name.
	return ending, publish.SyncFolder(filepath.Dir(finished))
}

// coversLedger reports whether a whole, finished file has all of the ledger's commits.
func coversLedger(path string, ledger *capfile.Ledger) (bool, error) {
	r, err := capfile.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		defer r.Close()
		if r.Header.Recording.ID != ledger.Recording.ID || r.Header.FileNumber != ledger.FileNumber {
			err = errors.New("it is another recording's")
		}
	}
	if err != nil {
		return false, fmt.Errorf("%s is in the way (%w): move it", filepath.Base(path), withoutPath(err))
	}
	found, _, err := r.Replay()
	if err != nil {
		return false, err
	}
	_, footerErr := r.Contents()
	if footerErr != nil && len(found.Groups) > len(ledger.Groups) {
		return false, fmt.Errorf("%s is in the way (%w): move it", filepath.Base(path), footerErr)
	}
	return footerErr == nil && len(found.Groups) >= len(ledger.Groups), nil
}

// replaceShorter gives a copy the finished name, unless a file there covers it.
// A plain rename could land on the file that the writer has just finished, so
// what is there is first moved aside, under an unfinished name that readers and
// later recoveries still find.
func replaceShorter(copyPath, finished string, covers func(string) (bool, error)) error {
	for {
		err := renameNoReplace(copyPath, finished)
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if done, err := covers(finished); done || err != nil {
			return err
		}
		aside := capfile.UnfinishedPath(finished, rand.Text()[:8])
		if err := os.Rename(finished, aside); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if longer, err := covers(aside); longer || err != nil {
			return errors.Join(err, putBack(aside, finished))
		}
		if err := removeIfThere(aside); err != nil {
			return err
		}
	}
}

// putBack undoes a move aside. If the name has been taken meanwhile, both files stay for the next recovery.
func putBack(aside, finished string) error {
	if err := renameNoReplace(aside, finished); err != nil {
		return fmt.Errorf("another recovery is running: repeat this one when it has ended: %w", withoutPath(err))
	}
	return removeIfThere(aside)
}

// renameNoReplace may leave the old name in place. It uses a link, which NFS has
// too; where there are none, nothing guards the moment after the check.
func renameNoReplace(from, to string) error {
	err := os.Link(from, to)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return os.Rename(from, to)
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// deleteOriginal also deletes the copies that an interrupted recovery left.
func (result *Recovery) deleteOriginal() error {
	if err := removeIfThere(result.Path); err != nil {
		result.Kept = "it cannot be deleted"
		return err
	}
	result.Kept = ""
	dir := filepath.Dir(result.Path)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); publish.IsDraftOf(name, capfile.FinishedPath(result.Path)) {
			err = errors.Join(err, removeIfThere(filepath.Join(dir, name)))
		}
	}
	return err
}
