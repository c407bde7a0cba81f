package session

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/internal/diskroom"
	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/schema"
)

// What a capture costs on disk, roughly: a counter that stands still costs far less.
const (
	bytesPerValue = 0.75
	bytesPerRead  = 4
	// A value with a time of its own costs more, and most if that is a driver's, which is not rounded.
	bytesPerTimedValue   = 1.6
	bytesPerStampedValue = 2.8
	// These come with each commit, about once a second.
	bytesPerSeries = 20
	bytesPerCommit = 2000
)

// openEnded is how long a recording without --duration should have room for.
const openEnded = 24 * time.Hour

func bytesPerSecond(streams []recorder.StreamStatus) float64 {
	bytes := float64(bytesPerCommit)
	for _, stream := range streams {
		reads, series := hertz(stream.IntervalNs), float64(stream.Series)
		perRead := bytesPerRead + series*bytesPerValue
		if stream.DriverTime {
			perRead = bytesPerRead + series*bytesPerStampedValue
		} else if stream.TimePerValue {
			perRead = series * bytesPerTimedValue
		}
		bytes += reads*perRead + min(reads, 1)*series*bytesPerSeries
	}
	return bytes
}

func hertz(intervalNs int64) float64 { return 1e9 / float64(intervalNs) }

// trial is how long a recording runs before its forecast is checked.
const trial = 30 * time.Second

// growth returns the bytes that a second of the recording has taken. It is 0,
// for unknown, if the disk has not kept up or most reads have failed.
func growth(written int64, backlog time.Duration, status recorder.Status) float64 {
	var total schema.Counts
	for _, stream := range status.Streams {
		total = total.Add(stream.Counts)
	}
	if backlog > trial/10 || total.Dropped > 0 || total.Failed > total.Reads || status.Elapsed <= 0 {
		return 0
	}
	return float64(written) / status.Elapsed.Seconds()
}

// revise speaks up if the forecast is far from the bytes that a second took.
func (p Plan) revise(host string, forecast, measured float64, printLine func(string)) {
	const tolerance = 1.5
	if measured > 0 && max(measured/forecast, forecast/measured) > tolerance {
		printLine(fmt.Sprintf("%s: so far the files grow by %s", host, hourly(measured)))
		p.checkSpace(host, measured, printLine)
	}
}

func hourly(perSecond float64) string {
	return "about " + text.Size(int64(3600*perSecond)) + " an hour"
}

func (p Plan) checkSpace(host string, perSecond float64, printLine func(string)) {
	room, held := diskroom.Of(p.Dir), heldBy(host, p.Dir)
	room.Allow(p.Sink.KeepSize - int64(held))
	if warning := p.spaceWarning(perSecond, float64(room.Left()), held); warning != "" {
		printLine(warning)
	}
}

// heldBy returns about how many bytes a host's files take.
func heldBy(host, dir string) (bytes float64) {
	entries, _ := os.ReadDir(dir) // then none are known
	for _, entry := range entries {
		if !strings.HasPrefix(capfile.FinishedPath(entry.Name()), capfile.HostPrefix(host)) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			bytes += float64(info.Size())
		}
	}
	return bytes
}

// spaceWarning is empty if the free bytes will last. Under --keep, new files
// also get the bytes that the host's earlier ones hold.
func (p Plan) spaceWarning(perSecond, free, held float64) string {
	span := cmp.Or(p.Recorder.Duration, p.Sink.KeepAge, openEnded)
	need, cure := perSecond*span.Seconds(), "bound the files with --keep"
	for _, bound := range []float64{float64(p.Sink.KeepSize), perSecond * p.Sink.KeepAge.Seconds()} {
		if bound > 0 {
			need, cure = min(need, bound-held), "--keep less"
		}
	}
	switch {
	case need <= free:
		return ""
	case free < perSecond:
		return fmt.Sprintf("the disk of %s has no room to spare: make room, or choose another folder", p.Dir)
	}
	return fmt.Sprintf("the %s that it may take in %s will last about %s: lower --rate, select fewer counters, or %s",
		text.Size(int64(free)), p.Dir, text.Duration(time.Duration(free/perSecond*1e9)), cure)
}
