package capture

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/capture/foreign"
	"github.com/rdmarec/rdmarec/schema"
)

// A sum is a recording that is being put together from its files.
type sum struct {
	*Recording
	tally       capfile.Tally
	seriesByKey map[[2]string]int
}

func newSum() *sum { return &sum{Recording: &Recording{}, seriesByKey: map[[2]string]int{}} }

func (s *sum) addSeries(facts *schema.Series, span Span) int {
	key := [2]string{facts.Device, facts.Counter}
	at, known := s.seriesByKey[key]
	if !known {
		at = len(s.Series)
		s.seriesByKey[key] = at
		s.Series = append(s.Series, Series{Series: facts})
	}
	s.Series[at].Extend(span)
	s.Extend(span)
	return at
}

func (s *sum) addFile(c *source) {
	file := &File{Span: c.Span, Path: c.path, Size: c.size, Number: c.FileNumber, Unfinished: capfile.IsUnfinished(c.path), source: c}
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
	if n := len(s.Files); n > 0 && slices.Equal(file.series, s.Files[n-1].series) {
		file.series = s.Files[n-1].series // one copy serves days of files
	}
	s.Files = append(s.Files, file)
}

// addForeign makes recordings of the files that other programs wrote.
func (l *loader) addForeign() {
	slices.SortFunc(l.foreign, func(a, b *foreign.File) int {
		return cmp.Or(cmp.Compare(a.FirstNs, b.FirstNs), cmp.Compare(a.Path, b.Path))
	})
	sums := map[recordingKey]*sum{}
	for _, file := range l.foreign {
		if err := l.checkForeign(file, sums); err != nil {
			l.report(file.Path, err)
			continue
		}
		for _, series := range file.Series {
			key := recordingKey{series.Host, series.Recording}
			if sums[key] == nil {
				sums[key] = newSum()
				sums[key].Foreign, sums[key].Ended = true, true
				sums[key].Recording.Recording = schema.Recording{Host: key.host, ID: key.id}
				l.recordings = append(l.recordings, sums[key].Recording)
			}
			sums[key].addForeignSeries(file, series)
		}
	}
}

// checkForeign refuses a file whose rows would count twice.
func (l *loader) checkForeign(file *foreign.File, sums map[recordingKey]*sum) error {
	if l.series.Add(int64(len(file.Series))) > MaxSeries {
		return fmt.Errorf("it takes the capture over %d series", MaxSeries)
	}
	for _, series := range file.Series {
		key := recordingKey{series.Host, series.Recording}
		if l.own[key] != nil {
			return errors.New("it repeats rows of a recording whose own files are here: read it alone")
		}
		if s := sums[key]; s != nil {
			at, known := s.seriesByKey[[2]string{series.Facts.Device, series.Facts.Counter}]
			if known && series.FirstNs < s.Series[at].LastNs {
				return fmt.Errorf("its rows of %s %s overlap another file's in time: %s", series.Facts.Device, series.Facts.Counter, foreign.SortAdvice)
			}
		}
	}
	return nil
}

func (s *sum) addForeignSeries(file *foreign.File, series *foreign.Series) {
	if n := len(s.Files); n == 0 || s.Files[n-1].Path != file.Path {
		s.Files = append(s.Files, &File{Path: file.Path, Size: file.Size, Number: n + 1})
		if m := file.Metadata; m.Recording.Host == s.Host && m.Recording.ID == s.ID {
			s.Recording.Recording, s.Ports = m.Recording, s.tally.AddPorts(s.Ports, m.Ports)
		}
	}
	s.Files[len(s.Files)-1].Extend(series.Span)
	at := s.addSeries(&series.Facts, series.Span)
	if at == len(s.foreign) {
		s.foreign, s.Series[at].AssumedKind = append(s.foreign, nil), series.AssumedKind
	}
	s.foreign[at] = append(s.foreign[at], series)
	s.StartNs = s.FirstNs
}
