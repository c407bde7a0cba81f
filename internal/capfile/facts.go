package capfile

import "github.com/rdmarec/rdmarec/schema"

// Facts are what one commit says beside its rows.
type Facts struct {
	// Ports holds those that are new to the file, or have changed.
	Ports   []schema.Port   `json:"ports"`
	Streams []schema.Stream `json:"streams"`
	Events  []schema.Event  `json:"events"`
	// StartNs is the first tick_ns, or 0 if the commit has no rows.
	StartNs int64 `json:"-"`
}

// Facts returns those of the commit that the decoder is at.
func (d *Decoder) Facts() (Facts, error) {
	facts := Facts{StartNs: d.index.firstTickNs}
	err := parseJSON(d.update, &facts)
	return facts, err
}

// A commitHead is the part of a commit's JSON that its rows are read by.
type commitHead struct {
	Hints   []byte `json:"runs"`
	Streams []struct {
		ID          int   `json:"id"`
		IntervalNs  int64 `json:"interval_ns"`
		UsualReadNs int64 `json:"usual_read_ns"`
	} `json:"streams"`
}

// parseHead is put off until rows are read, as verifying them needs none of it.
func (d *Decoder) parseHead() error {
	if !d.hasHead {
		d.head.Hints, d.head.Streams = d.head.Hints[:0], d.head.Streams[:0]
		if parseJSON(d.update, &d.head) != nil {
			return errLayout
		}
		d.hasHead = true
	}
	return nil
}

// Paces yields the interval and usual read time of each stream in the commit that the decoder is at.
func (d *Decoder) Paces(yield func(stream int, intervalNs, usualReadNs int64)) error {
	if err := d.parseHead(); err != nil {
		return err
	}
	for _, s := range d.head.Streams {
		yield(s.ID, s.IntervalNs, s.UsualReadNs)
	}
	return nil
}
