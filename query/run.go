package query

import (
	"context"
	"math"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/query/internal/axis"
	"github.com/rdmarec/rdmarec/query/internal/scan"
)

// A consumer gets what a plan reads. Calls for one track do not overlap; those for several may.
type consumer struct {
	// batch, if set, gets what each member gives.
	batch func(*track, *series.Batch)
	// rates gets a track's intervals in order, or its windows if it has a step.
	rates func(*track, []series.Interval)
	// done follows all of a track's rates.
	done func(*track)
}

// run reads tracks on all cores, and counts the progress from 0.
func (p *plan) run(ctx context.Context, tracks []*track, c consumer) error {
	p.expect(tracks)
	return p.read(ctx, tracks, c)
}

func (p *plan) read(ctx context.Context, tracks []*track, c consumer) error {
	workers := runtime.GOMAXPROCS(0)
	tasks := split(tracks, workers)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, tracks := range tasks {
		group.Go(func() error {
			if err := p.runTask(ctx, tracks, max(workers/len(tasks), 1), c); err != nil {
				return err
			}
			for _, t := range tracks {
				c.done(t)
			}
			return nil
		})
	}
	return group.Wait()
}

func (p *plan) runTask(ctx context.Context, tracks []*track, workers int, c consumer) error {
	if tracks[0].Step > 0 {
		var windows []series.Interval
		return p.resample(ctx, tracks, workers, c.batch, func(resamplers []*axis.Resampler, ns int64) error {
			for i, t := range tracks {
				windows = resamplers[i].Flush(ns, windows[:0])
				c.rates(t, windows)
			}
			return nil
		})
	}
	return p.newScan(tracks, func(m *scan.Member, b *series.Batch) {
		if c.batch != nil {
			c.batch(p.tracks[m.Track], b)
		}
		c.rates(p.tracks[m.Track], b.Intervals)
	}).InTurn(ctx)
}

// split makes tasks that can be read apart. The tracks of one lie together in
// the files, and are few enough to bound the memory in use.
func split(all []*track, workers int) [][]*track {
	const mostTracks, mostWindowsPerSecond, mostPorts = 400, 400_000, 1 << 17
	var hosts []string
	byHost := map[string][]*track{}
	for _, t := range all {
		if byHost[t.Host] == nil {
			hosts = append(hosts, t.Host)
		}
		byHost[t.Host] = append(byHost[t.Host], t)
	}
	var tasks [][]*track
	for _, host := range hosts {
		tracks, load := byHost[host], 0.0
		for _, t := range tracks {
			if t.Step > 0 {
				load += max(1.0/mostTracks, 1/t.Step.Seconds()/mostWindowsPerSecond, float64(len(t.ports))/mostPorts)
			} else {
				load += 1.0 / mostTracks
			}
		}
		share := (workers + len(hosts) - 1) / len(hosts)
		n := min(int(math.Ceil(load/float64(share)))*share, len(tracks))
		for i := range n {
			tasks = append(tasks, tracks[i*len(tracks)/n:(i+1)*len(tracks)/n])
		}
	}
	return tasks
}

func (p *plan) newScan(tracks []*track, take func(*scan.Member, *series.Batch)) *scan.Scan {
	s := &scan.Scan{Take: take, Samples: &p.capture.samplesRead}
	s.FromNs, s.ToNs = p.bounds()
	for _, t := range tracks {
		s.Members = append(s.Members, t.members...)
	}
	return s
}

// expect starts the count of progress.
func (p *plan) expect(tracks []*track) {
	var count int64
	for _, t := range tracks {
		count += p.samplesOf(t.members)
	}
	p.capture.samplesRead.Store(0)
	p.capture.samplesDue.Store(count)
}

// samplesOf estimates how many samples some members have in the selected time.
func (p *plan) samplesOf(members []*scan.Member) int64 {
	fromNs, toNs := p.bounds()
	count := 0.0
	for _, m := range members {
		span := m.Recording.Series[m.Index].Span
		count += float64(span.Rows) * float64(min(span.LastNs, toNs)-max(span.FirstNs, fromNs)+1) / float64(span.LastNs-span.FirstNs+1)
	}
	return int64(count)
}

// roundNs returns how far tracks that are read in step advance at a time.
func roundNs(tracks []*track) int64 {
	const usual, windowsInAll = 500 * time.Millisecond, 1 << 18
	mostWindows := time.Duration(min(max(windowsInAll/max(len(tracks), 1), 128), 1024))
	resolution, step := longestStep, longestStep
	for _, t := range tracks {
		resolution = min(resolution, t.Resolution)
		if t.Step > 0 {
			step = min(step, t.Step)
		}
	}
	return int64(min(max(usual, resolution), mostWindows*min(step, time.Hour)))
}

// resample reads tracks in step, each into a resampler. It calls flush
// whenever those hold all that they need for the windows that end by a time.
func (p *plan) resample(ctx context.Context, tracks []*track, workers int, batch func(*track, *series.Batch), flush func([]*axis.Resampler, int64) error) error {
	resamplers, places := make([]*axis.Resampler, len(tracks)), make([]int32, len(p.tracks))
	for i, t := range tracks {
		resamplers[i], places[t.index] = t.newResampler(p.time), int32(i)
	}
	err := p.newScan(tracks, func(m *scan.Member, b *series.Batch) {
		if batch != nil {
			batch(p.tracks[m.Track], b)
		}
		resamplers[places[m.Track]].Add(b.Intervals)
	}).InStep(ctx, roundNs(tracks), workers, func(ns int64) error { return flush(resamplers, ns) })
	if err != nil {
		return err
	}
	return flush(resamplers, axis.MaxNs)
}
