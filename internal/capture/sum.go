package capture

import (
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/schema"
)

// A recording is the [samples.Reader] of rdmarec's own files.
type recording struct {
	*samples.Recording
	// files are in time order.
	files []*file
	// ahead is set if some of the snapshot's files are remote.
	ahead *readAhead
}

// recordingOf returns nil unless r is read from such files.
func recordingOf(r *samples.Recording) *recording {
	if r == nil {
		return nil
	}
	own, _ := r.Reader.(*recording)
	return own
}

// A file is a source in its place in a recording.
type file struct {
	samples.File
	// series maps the file's series to the recording's.
	series []int32
	source *source
}

// A sum is a recording that is being put together from its files.
type sum struct {
	*recording
	tally       capfile.Tally
	seriesByKey map[[2]string]int
}

func newSum() *sum {
	r := &recording{Recording: new(samples.Recording)}
	r.Reader = r
	return &sum{recording: r, seriesByKey: map[[2]string]int{}}
}

func (s *sum) addSeries(facts *schema.Series, span samples.Span) int {
	key := [2]string{facts.Device, facts.Counter}
	at, known := s.seriesByKey[key]
	if !known {
		at = len(s.Series)
		s.seriesByKey[key] = at
		s.Series = append(s.Series, samples.Series{Series: facts})
	}
	s.Series[at].Extend(span)
	s.Extend(span)
	return at
}

func (s *sum) addFile(c *source) {
	file := &file{source: c, File: samples.File{Span: c.Span, Path: c.path, Size: c.size, Number: c.FileNumber, Unfinished: capfile.IsUnfinished(c.path)}}
	s.Recording.Recording, s.Ended = c.Recording, c.Last
	s.Ports = s.tally.AddPorts(s.Ports, c.Ports)
	s.Streams = s.tally.AddStreams(s.Streams, c.Streams)
	s.Events = append(s.Events, c.Events...)
	file.series = make([]int32, 0, len(c.Series))
	for _, span := range c.spans {
		for range span.series {
			file.series = append(file.series, int32(s.addSeries(&c.Series[len(file.series)], span.Span)))
		}
	}
	if n := len(s.files); n > 0 && slices.Equal(file.series, s.files[n-1].series) {
		file.series = s.files[n-1].series // one copy serves days of files
	}
	s.files, s.Files = append(s.files, file), append(s.Files, file.File)
}
