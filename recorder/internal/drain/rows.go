package drain

import (
	"github.com/rdmarec/rdmarec/schema"
)

// batchRows is small enough for a batch to stay in the cache until it is encoded.
const batchRows = 16 << 10

// rows gathers a batch, in buffers that are used again.
type rows struct {
	tickNs, timeNs, readNs, value, delta [batchRows]int64

	count int
	runs  []schema.Run
	// runStart is where the last run starts.
	runStart int
}

// begin starts a series' rows.
func (r *rows) begin(s *seriesState) {
	r.runs, r.runStart = append(r.runs, schema.Run{Series: &s.facts}), r.count
}

// end closes the run, or forgets it if it is empty.
func (r *rows) end(s *seriesState) {
	last := len(r.runs) - 1
	if r.runs[last].Rows = r.count - r.runStart; r.runs[last].Rows == 0 {
		r.runs = r.runs[:last]
	} else if s.meter != nil {
		s.meter.add(r.runs[last].Restart, r.timeNs[r.runStart:r.count], r.readNs[r.runStart:r.count], r.value[r.runStart:r.count])
	}
}

// add appends a row to the series that was begun.
func (r *rows) add(s *seriesState, tickNs, timeNs, readNs int64, value uint64) {
	var delta uint64
	switch {
	case s.broken:
		delta = r.release(s)
		r.restart(s)
	case s.timeNs != 0 && (value != s.value || s.counter.Holding()):
		delta = s.deltaTo(timeNs, value)
	}
	s.increase += delta
	s.timeNs, s.value = timeNs, value
	i := r.count
	r.tickNs[i], r.timeNs[i], r.readNs[i], r.value[i], r.delta[i] = tickNs, timeNs, readNs, int64(value), int64(delta)
	r.count++
}

// release counts a jump that was held back in case it was false, now that no row
// can show that. It goes into the run's last row, and is returned if there is none.
func (r *rows) release(s *seriesState) (left uint64) {
	held := s.counter.Release()
	if r.count == r.runStart {
		return held
	}
	r.delta[r.count-1] += int64(held)
	s.increase += held
	return 0
}

// finish follows the last rows that a feed has for the series.
func (r *rows) finish(s *seriesState, tickNs int64) {
	if held := r.release(s); held > 0 {
		// The device went away without a last read, so the last sample is stored again.
		r.add(s, tickNs, s.timeNs, 0, s.value)
		r.delta[r.count-1] = int64(held)
		s.increase += held
	}
}

func (r *rows) restart(s *seriesState) {
	s.broken = false
	r.end(s)
	r.begin(s)
	r.runs[len(r.runs)-1].Restart = s.timeNs != 0
}

// flush hands the rows to the writer.
func (r *rows) flush(recording *schema.Recording, w schema.Writer) error {
	n, runs := r.count, r.runs
	if n == 0 {
		return nil
	}
	r.count, r.runs = 0, runs[:0]
	batch, err := schema.NewBatch(recording, runs, schema.Columns{
		TickNs: r.tickNs[:n], TimeNs: r.timeNs[:n], ReadNs: r.readNs[:n], Value: r.value[:n], Delta: r.delta[:n],
	})
	if err != nil {
		return err
	}
	return w.Write(batch)
}
