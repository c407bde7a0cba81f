package foreign

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/rdmarec/rdmarec/internal/storage"
)

// A group is a row group, whose rows are decoded again when nobody holds them.
type group struct {
	file  *File
	index int

	mu   sync.Mutex
	kept *groupRows
	held weak.Pointer[groupRows]
}

// roomToKeep is how many more bytes of rows may stay in memory, over all files.
// It spares a small file, of up to about 10 million rows, a second decoding.
var roomToKeep atomic.Int64

func init() { roomToKeep.Store(64 << 20) }

func (g *group) keepIfRoom(rows *groupRows) {
	const bytesPerSeries = 256
	size := rows.bytes + bytesPerSeries*int64(len(rows.inOrder))
	if roomToKeep.Add(-size) < 0 {
		roomToKeep.Add(size)
		return
	}
	g.kept = rows
	runtime.AddCleanup(rows, func(size int64) { roomToKeep.Add(size) }, size)
}

func (g *group) rows() (*groupRows, error) {
	if g.kept != nil {
		return g.kept, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if rows := g.held.Value(); rows != nil {
		return rows, nil
	}
	if err := g.file.in.open(); err != nil {
		return nil, err
	}
	defer g.file.in.close()
	rows, err := g.decode(context.Background())
	g.held = weak.Make(rows)
	return rows, err
}

var errChanged = errors.New("it changed while it was being read: try again")

// reopened is a file that takes a descriptor only between open and close.
type reopened struct {
	file storage.File
	// version is that of the first opening.
	version *storage.Version

	mu    sync.Mutex
	users int
	storage.Reader
}

func (r *reopened) open() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.users == 0 {
		version, err := r.file.Stat()
		if err != nil {
			return err
		}
		if r.version != nil && !version.Equal(*r.version) {
			return errChanged
		}
		r.version = &version
		if r.Reader, err = r.file.Open(); err != nil {
			return err
		}
	}
	r.users++
	return nil
}

func (r *reopened) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.users--; r.users == 0 {
		r.Close()
	}
}
