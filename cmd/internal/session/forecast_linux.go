package session

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/recorder"
)

// What a capture costs on disk, roughly: a counter that stands still costs far less.
const (
	bytesPerValue      = 0.75
	bytesPerTimedValue = 2.8
	bytesPerRead       = 6
	// These come with each commit, about once a second.
	bytesPerSeries = 20
	bytesPerCommit = 2000
)

// openEnded is how long a recording without --duration should have room for.
const openEnded = 24 * time.Hour

func bytesPerSecond(streams []recorder.StreamStatus) float64 {
	bytes := float64(bytesPerCommit)
	for _, stream := range streams {
		perValue := bytesPerValue
		if stream.TimePerValue {
			perValue = bytesPerTimedValue
		}
		reads, series := hertz(stream.IntervalNs), float64(stream.Series)
		bytes += reads*(bytesPerRead+series*perValue) + min(reads, 1)*series*bytesPerSeries
	}
	return bytes
}

func hertz(intervalNs int64) float64 { return 1e9 / float64(intervalNs) }

// trial is how long a recording runs before its forecast is checked.
const trial = 30 * time.Second

// revise speaks up if the forecast is far from the bytes that a second took.
func (p Plan) revise(host string, forecast, measured float64, printLine func(string)) {
	const tolerance = 1.5
	if measured > 0 && max(measured/forecast, forecast/measured) > tolerance {
		printLine(fmt.Sprintf("%s: so far the files grow by %s", host, hourly(measured)))
		p.checkSpace(measured, printLine)
	}
}

func hourly(perSecond float64) string {
	return "about " + text.Size(int64(3600*perSecond)) + " an hour"
}

func (p Plan) checkSpace(perSecond float64, printLine func(string)) {
	var disk unix.Statfs_t
	// Some network and FUSE file systems tell no size.
	if unix.Statfs(p.Dir, &disk) != nil || disk.Blocks == 0 {
		return
	}
	if warning := p.spaceWarning(perSecond, float64(disk.Bavail)*float64(disk.Frsize)); warning != "" {
		printLine(warning)
	}
}

// spaceWarning is empty if the free bytes will last.
func (p Plan) spaceWarning(perSecond, free float64) string {
	kept := p.Recorder.Duration
	if age := p.Sink.KeepAge; age > 0 && (kept == 0 || age < kept) {
		kept = age
	}
	if kept == 0 {
		kept = openEnded
	}
	need := perSecond * kept.Seconds()
	if p.Sink.KeepSize > 0 {
		need = min(need, float64(p.Sink.KeepSize))
	}
	if need <= free {
		return ""
	}
	return fmt.Sprintf("the %s free in %s will last about %s: lower --rate, select fewer counters, or bound the files with --keep",
		text.Size(int64(free)), p.Dir, text.Duration(time.Duration(free/perSecond*1e9)))
}
