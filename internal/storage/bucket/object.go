package bucket

import (
	"context"
	"io"
	"slices"
	"sort"
	"sync"

	"github.com/rdmarec/rdmarec/internal/storage"
)

const (
	// A request fetches at most pieceBytes, so that a long range comes over several connections.
	pieceBytes = 1 << 20
	// marginBytes on either side of a read cost less than another request.
	marginBytes = 8 << 10
	// mostGuessedBytes is how far ahead it fetches for a reader that goes forward without saying so.
	mostGuessedBytes = 16 << 20
)

// An object is its own reader: there is nothing to open or close.
type object struct {
	store     *store
	key, etag string
	version   storage.Version

	mu sync.Mutex
	// pieces are in order, and do not overlap.
	pieces []*piece
	// The last read that had to wait had the bytes up to guessedEnd fetched, guessedBytes past its own end.
	guessedEnd, guessedBytes int64
}

// A piece is a range that is being fetched, or has been.
type piece struct {
	start, end int64
	// place is set once done is closed, unless the store has failed.
	done  chan struct{}
	place place
}

func (o *object) Path() string                   { return o.store.path(o.key) }
func (o *object) Stat() (storage.Version, error) { return o.version, nil }
func (o *object) Size() int64                    { return o.version.Size }
func (o *object) Close() error                   { return nil }
func (o *object) Err() error                     { return context.Cause(o.store.ctx) }

// Open fetches both ends at once, as every reader of a Parquet file starts with those.
func (o *object) Open() (storage.Reader, error) {
	if o.Size() > 8*marginBytes {
		o.Prefetch(0, 2*marginBytes)
		o.Prefetch(o.Size()-marginBytes, marginBytes)
	} else {
		o.Prefetch(0, o.Size())
	}
	return o, o.Err()
}

func (o *object) Prefetch(offset, length int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cover(offset, offset+length)
}

// find returns the place of the first piece that ends after an offset, and whether it holds the offset.
// It forgets the pieces there that the spool has overwritten.
func (o *object) find(offset int64) (int, bool) {
	i := sort.Search(len(o.pieces), func(i int) bool { return o.pieces[i].end > offset })
	for i < len(o.pieces) && o.pieces[i].isLost() {
		o.pieces = slices.Delete(o.pieces, i, i+1)
	}
	return i, i < len(o.pieces) && o.pieces[i].start <= offset
}

func (p *piece) isLost() bool {
	select {
	case <-p.done:
		return !spooled.holds(p.place)
	default:
		return false
	}
}

// cover starts to fetch what is missing of a range.
func (o *object) cover(start, end int64) {
	for start, end = max(start, 0), min(end, o.Size()); start < end && o.Err() == nil; {
		i, found := o.find(start)
		if !found {
			p := &piece{start: start, end: min(end, start+pieceBytes), done: make(chan struct{})}
			if i < len(o.pieces) {
				p.end = min(p.end, o.pieces[i].start)
			}
			o.pieces = slices.Insert(o.pieces, i, p)
			go o.fetch(p)
		}
		start = o.pieces[i].end
	}
}

func (o *object) fetch(p *piece) {
	defer close(p.done)
	var err error
	if p.place, err = o.store.fetch(o, p.start, p.end); err != nil {
		o.store.fail(err)
	}
}

// pieceAt returns the piece in which a read begins, or nil if the store has failed.
func (o *object) pieceAt(start, end int64) *piece {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.Err() == nil {
		if i, found := o.find(start); found {
			return o.pieces[i]
		}
		if skipped := start - o.guessedEnd; o.guessedEnd > 0 && skipped >= 0 && skipped < pieceBytes {
			o.guessedBytes = min(4*o.guessedBytes, mostGuessedBytes)
		} else {
			o.guessedBytes = marginBytes
		}
		o.guessedEnd = min(end, start+mostGuessedBytes) + o.guessedBytes
		o.cover(start-marginBytes, o.guessedEnd)
	}
	return nil
}

func (o *object) ReadAt(into []byte, offset int64) (n int, err error) {
	end := min(offset+int64(len(into)), o.Size())
	for at := offset; at < end; at = offset + int64(n) {
		p := o.pieceAt(at, end)
		if p != nil {
			<-p.done
		}
		if err := o.Err(); err != nil {
			return n, err
		}
		read, err := spooled.read(p.place, at-p.start, into[n:min(end, p.end)-offset])
		if err != nil {
			o.store.fail(err)
		}
		n += read
	}
	if n < len(into) {
		return n, io.EOF
	}
	return n, nil
}
