package capture

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/internal/storage"
)

// marginNs is loaded on either side of a range, for the samples that lead into it.
const marginNs = 30e9

// A Scope says which part of a capture is needed.
type Scope struct {
	Hosts func(host string) bool
	// Range gets the span of the whole capture.
	Range func(whole samples.Span) (fromNs, toNs int64)
	// Outline adds the first and last file of every other recording, which mostly hold all its names.
	Outline bool
}

// A namedFile is a file, and what its name claims.
type namedFile struct {
	capfile.NamedFile
	stored storage.File
}

// A chain is the files that their names give to one recording, by number.
type chain struct {
	files []namedFile
	// The rest is set once its first and last file prove to hold the host and times that their names give.
	key  recordingKey
	span samples.Span
}

// LoadScope is [Load], but may leave out files that lie outside the scope. Names
// are only a hint: it looks into the first and last file of each recording, and
// loads all those whose names it does not know or finds untrue.
func LoadScope(ctx context.Context, paths []string, scope Scope) (*samples.Set, error) {
	found, err := find(ctx, paths)
	if err != nil {
		return nil, err
	}
	s := &snapshot{paths: slices.Clone(paths), unlisted: found.problems, skipped: map[recordingKey]int{}, listedAt: found.listedAt}
	l := s.newLoader()
	chains, others := chainsOf(found.samples)
	if err := inParallel(ctx, l.atOnce, chains, func(_ context.Context, c *chain) error {
		c.probe(&l.lists)
		return remoteErr(c.files[0].stored)
	}); err != nil {
		return nil, err
	}
	chains = slices.DeleteFunc(chains, func(c *chain) bool {
		if c.span.Rows == 0 {
			others = append(others, storedOf(c.files)...)
		}
		return c.span.Rows == 0
	})
	if s.sources, err = l.readSources(ctx, others, nil); err != nil {
		return nil, err
	}
	// A recording that also has files under other names is loaded whole.
	var whole, outside samples.Extent
	pieces := map[recordingKey]int{}
	for _, source := range s.sources {
		if source.foreign != nil { // it may repeat any recording's rows
			return Load(ctx, paths)
		}
		whole.Add(source.Span)
		pieces[recordingKey{source.Recording.Host, source.Recording.ID}]++
	}
	for _, c := range chains {
		whole.Add(c.span)
		pieces[c.key]++
	}
	fromNs, toNs := scope.Range(whole.Span())
	var wanted []storage.File
	var partial []*chain
	for _, c := range chains {
		inside := c.within(fromNs, toNs)
		switch {
		case !scope.Hosts(c.key.host) || pieces[c.key] == 1 && len(inside) == 0:
			outside.Add(c.span)
			if scope.Outline {
				wanted, s.skipped[c.key] = append(wanted, storedOf(c.ends())...), len(c.files)-len(c.ends())
			}
		case pieces[c.key] > 1 || len(inside) == len(c.files):
			wanted = append(wanted, storedOf(c.files)...)
		default:
			wanted, partial = append(wanted, storedOf(inside)...), append(partial, c)
		}
	}
	sources, err := l.readSources(ctx, wanted, nil)
	if err != nil {
		return nil, err
	}
	loaded := map[string]*source{}
	for _, source := range sources {
		loaded[source.path] = source
	}
	wanted = nil
	for _, c := range partial {
		rest := slices.DeleteFunc(storedOf(c.files), func(file storage.File) bool { return loaded[file.Path()] != nil })
		if c.leadsInto(fromNs, toNs, loaded) {
			s.skipped[c.key] = len(rest)
		} else {
			wanted = append(wanted, rest...)
		}
	}
	rest, err := l.readSources(ctx, wanted, nil)
	if err != nil {
		return nil, err
	}
	s.sources = slices.Concat(s.sources, sources, rest)
	return s.finish(ctx, l, found.marks, outside)
}

func chainsOf(files []storage.File) (chains []*chain, others []storage.File) {
	byStem := map[string]*chain{}
	for _, file := range files {
		named, stem, ok := capfile.ParseName(file.Path())
		if !ok {
			others = append(others, file)
			continue
		}
		if byStem[stem] == nil {
			byStem[stem] = new(chain)
			chains = append(chains, byStem[stem])
		}
		byStem[stem].files = append(byStem[stem].files, namedFile{named, file})
	}
	return chains, others
}

func storedOf(files []namedFile) []storage.File {
	return lists.Map(files, func(f namedFile) storage.File { return f.stored })
}

// ends returns the first file, and the last if that is another.
func (c *chain) ends() []namedFile {
	return []namedFile{c.files[0], c.files[len(c.files)-1]}[:min(len(c.files), 2)]
}

func (c *chain) probe(lists *capfile.SeriesLists) {
	slices.SortFunc(c.files, func(a, b namedFile) int { return a.Number - b.Number })
	for i := 1; i < len(c.files); i++ {
		if c.files[i].Number == c.files[i-1].Number || c.files[i].StartNs < c.files[i-1].StartNs {
			return
		}
	}
	var all samples.Span
	for _, file := range c.ends() {
		r, err := capfile.OpenFile(file.stored)
		if err != nil {
			return
		}
		r.Lists = lists
		span, err := r.Span(capfile.IsUnfinished(file.Path))
		r.Close()
		key := recordingKey{r.Header.Recording.Host, r.Header.Recording.ID}
		if offNs := span.FirstNs - file.StartNs; err != nil || span.LastNs >= samples.MaxNs || max(offNs, -offNs) > marginNs/3 ||
			r.Header.FileNumber != file.Number || key != cmp.Or(c.key, key) {
			return
		}
		c.key = key
		all.Extend(span)
	}
	c.span = all
}

// within returns the files that a range may need, if any, with the first and the last: those say when the recording ran.
func (c *chain) within(fromNs, toNs int64) (files []namedFile) {
	if c.span.LastNs+marginNs < fromNs || c.span.FirstNs-marginNs > toNs {
		return nil
	}
	for i, file := range c.files {
		if i == 0 || i == len(c.files)-1 || c.files[i+1].StartNs+marginNs >= fromNs && file.StartNs-marginNs <= toNs {
			files = append(files, file)
		}
	}
	return files
}

// leadsInto reports whether the loaded files hold all the samples that the range's intervals
// depend on. A stream that is slow, or fell silent, may have its nearest in a file farther off.
func (c *chain) leadsInto(fromNs, toNs int64, loaded map[string]*source) bool {
	first, last := 1, len(c.files)-2
	for first <= last && c.files[first+1].StartNs+marginNs < fromNs {
		first++
	}
	for last >= first && c.files[last].StartNs-marginNs > toNs {
		last--
	}
	// A side on which no file was left out needs no check.
	if first == 1 {
		first, fromNs = 0, math.MaxInt64
	}
	if last == len(c.files)-2 {
		last, toNs = last+1, math.MinInt64
	}
	near, all := newSum(), newSum()
	for i, file := range c.files {
		source := loaded[file.Path]
		if source != nil && source.err != nil {
			return false
		} else if source != nil {
			if all.addFile(source); i >= first && i <= last {
				near.addFile(source)
			}
		}
	}
	var intervalNs int64
	for _, stream := range near.Streams {
		intervalNs = max(intervalNs, min(stream.IntervalNs, marginNs))
	}
	return !slices.ContainsFunc(all.Series, func(s samples.Series) bool {
		var span samples.Span
		if at, ok := near.seriesByKey[[2]string{s.Device, s.Counter}]; ok {
			span = near.Series[at].Span
		}
		leadNs := series.LeadNs(s.Series, intervalNs)
		return span.Rows == 0 || s.FirstNs < span.FirstNs && span.FirstNs+leadNs > fromNs || s.LastNs > span.LastNs && span.LastNs-leadNs < toNs
	})
}
