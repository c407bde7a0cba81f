package capfile

import (
	"bytes"
	"errors"
	"io"
)

// An Ending says what follows the last whole commit of an unfinished file.
type Ending int

// The endings.
const (
	// Clean is nothing, a footer, zeros, or a commit that is cut short.
	Clean Ending = iota
	// Torn is a last commit that fails its checksum. A power cut can leave that, but so can damage.
	Torn
	// Damaged is a commit that fails its checksum, with later ones behind it.
	Damaged
)

// Replay reads an unfinished file commit by commit, as far as it is whole.
func (r *Reader) Replay() (*Ledger, Ending, error) { return r.Resume(newLedger(r.Header, r.headerEnd)) }

// Resume is Replay from the end of the file's earlier ledger, which it changes.
// If there is none, it starts a small one that cannot finish the file.
func (r *Reader) Resume(l *Ledger) (*Ledger, Ending, error) {
	if l == nil {
		l = newLedger(r.Header, r.headerEnd)
		l.readOnly = true
	}
	var buffers frameBuffers
	var x index
	for {
		err := r.replayCommit(l, &buffers, &x)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, errCut):
			return l, Clean, nil
		case errors.Is(err, errLayout):
			return l, Damaged, nil
		case errors.Is(err, errDamaged):
			ending, err := r.classifyRest(l.Size)
			return l, ending, err
		case err != nil:
			return nil, Damaged, err
		}
	}
}

func (r *Reader) replayCommit(l *Ledger, buffers *frameBuffers, x *index) error {
	found, err := buffers.read(r.in, l.Size)
	if err != nil {
		return err
	}
	if found.kind == tableFrame {
		return io.EOF
	}
	text, err := x.parse(found.contents)
	e := Entry{index: x}
	if err != nil || found.kind != groupFrame || r.Lists.parse(text, &e.update) != nil {
		return errLayout
	}
	e.weigh(text)
	if !l.hasRoom(&e) || x.series > len(l.Series)+len(e.update.Series) {
		return errLayout
	}
	if err := r.in.verify(&buffers.stored, found.end, x.size(), x.checksum); err != nil {
		return err
	}
	l.record(&e, found.end)
	return nil
}

// classifyRest looks past a bad commit. Each is synced before the next is
// written, so one that has a frame behind it was once whole.
func (r *Reader) classifyRest(badOffset int64) (Ending, error) {
	const step = 1 << 20
	var buffer []byte
	ending := Clean
	for offset := badOffset; offset < r.in.size; offset += step {
		data, err := r.in.read(&buffer, offset, min(int64(step+frameHeadBytes), r.in.size-offset))
		if errors.Is(err, errCut) { // a live writer took back a failed write
			return Torn, nil
		} else if err != nil {
			return Damaged, err
		}
		if len(bytes.TrimLeft(data, "\x00")) > 0 {
			ending = Torn
		}
		for at := 1; at < len(data); at++ {
			if data[at] == frameMagic[0] && isFrameHead(data[at:]) {
				return Damaged, nil
			}
		}
	}
	return ending, nil
}
