package capfile

import (
	"bytes"

	"github.com/rdmarec/rdmarec/schema"
)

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
	facts, text := Facts{StartNs: d.index.firstTickNs}, d.update
	// A file's first commit starts with a long list of series, which takes a millisecond to parse.
	if bytes.HasPrefix(text, []byte(`{"series":`)) {
		for _, key := range []string{`],"ports":[`, `],"streams":[`} {
			if at := bytes.Index(text, []byte(key)); at >= 0 {
				text = append([]byte("{"), text[at+2:]...)
				break
			}
		}
	}
	err := parseJSON(text, &facts)
	return facts, err
}
