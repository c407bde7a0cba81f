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
func (r *rows) begin(s *series) {
	r.runs, r.runStart = append(r.runs, schema.Run{Series: &s.facts}), r.count
}

// end closes the run, or forgets it if it is empty.
func (r *rows) end() {
	last := len(r.runs) - 1
	if r.runs[last].Rows = r.count - r.runStart; r.runs[last].Rows == 0 {
		r.runs = r.runs[:last]
	}
}

// add appends a row to the series that was begun.
func (r *rows) add(s *series, tickNs, timeNs, readNs int64, value uint64) {
	var delta uint64
	switch {
	case s.broken:
		r.restart(s)
	case value != s.value && s.timeNs != 0:
		delta, _ = s.facts.Increase(s.value, value, timeNs-s.timeNs)
		s.increase += delta
	}
	s.timeNs, s.value = timeNs, value
	i := r.count
	r.tickNs[i], r.timeNs[i], r.readNs[i], r.value[i], r.delta[i] = tickNs, timeNs, readNs, int64(value), int64(delta)
	r.count++
}

func (r *rows) restart(s *series) {
	s.broken = false
	r.end()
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
