package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
	"github.com/rdmarec/rdmarec/recorder"
	"github.com/rdmarec/rdmarec/schema"
	"github.com/rdmarec/rdmarec/sink"
)

const (
	liveInterval = 500 * time.Millisecond
	// maxNamed is how many devices, or streams with losses, are named one by one.
	maxNamed = 4
)

func hertz(intervalNs int64) float64 { return 1e9 / float64(intervalNs) }

// opening says what is recorded.
func opening(host, dir string, status recorder.Status) string {
	var devices []string
	series, slower := 0, false
	interval, _ := fastest(status.Streams)
	for _, stream := range status.Streams {
		devices = append(devices, stream.Device)
		series += stream.Series
		slower = slower || stream.IntervalNs > interval
	}
	slices.Sort(devices)
	devices = slices.Compact(devices)
	what := strings.Join(devices, ", ")
	if len(devices) == 0 || len(devices) > maxNamed {
		what = text.Counted(len(devices), "device")
	}
	pace := ""
	if slower {
		pace = " at up to " + text.SI(hertz(interval), "Hz")
	} else if interval > 0 {
		pace = " at " + text.SI(hertz(interval), "Hz")
	}
	return fmt.Sprintf("%s: recording %s of %s%s%s into %s", host, text.Counted(series, "counter"), what, simulated(status), pace, dir)
}

func simulated(status recorder.Status) string {
	if status.Simulated {
		return " (simulated)"
	}
	return ""
}

// fastest returns the shortest interval, and the counts of the streams that have it.
func fastest(streams []recorder.StreamStatus) (intervalNs int64, counts schema.Counts) {
	for _, stream := range streams {
		if intervalNs == 0 || stream.IntervalNs < intervalNs {
			intervalNs, counts = stream.IntervalNs, schema.Counts{}
		}
		if stream.IntervalNs == intervalNs {
			counts = counts.Add(stream.Counts)
		}
	}
	return intervalNs, counts
}

func showLive(rec *recorder.Recorder, files *sink.Sink, show func(string), ended <-chan struct{}) {
	defer show("")
	ticker := time.NewTicker(liveInterval)
	defer ticker.Stop()
	var before recorder.Status
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		now := rec.Status()
		show(liveLine(before, now, files.BytesWritten()))
		before = now
	}
}

// liveLine shows the rate that the fastest streams achieved since before.
func liveLine(before, now recorder.Status, written int64) string {
	parts := []string{now.Elapsed.Truncate(time.Second).String() + simulated(now)}
	interval, counts := fastest(now.Streams)
	if was, earlier := fastest(before.Streams); was == interval && counts.Deadlines > earlier.Deadlines {
		counts = counts.Sub(earlier)
	}
	if counts.Deadlines > 0 {
		parts = append(parts, text.SI(hertz(interval)*share(counts), "Hz"))
	}
	if now.HasRates {
		parts = append(parts, "tx "+text.SI(8*now.TxBytesPerSecond, "b/s"), "rx "+text.SI(8*now.RxBytesPerSecond, "b/s"))
	}
	return strings.Join(append(parts, text.Size(written)+" written"), "  ")
}

func share(counts schema.Counts) float64 {
	return float64(counts.Reads) / float64(max(counts.Deadlines, 1))
}

// summary accounts for every deadline, and names the streams that lost the most.
// Unless the files are whole, not every read that was taken is in them.
func summary(host, dir string, status recorder.Status, written int64, whole bool) []string {
	verb, fate := "recorded", "stored"
	if !whole {
		verb, fate = "recorded part of", "taken"
	}
	var total schema.Counts
	for _, stream := range status.Streams {
		total = total.Add(stream.Counts)
	}
	lines := []string{
		fmt.Sprintf("%s: %s %s%s into %s, %s", host, verb, text.Duration(status.Elapsed), simulated(status), dir, text.Size(written)),
		host + ": " + account(total, fate),
	}
	streams := mergeAlike(status.Streams)
	if len(streams) < 2 {
		return lines
	}
	lossy := slices.DeleteFunc(streams, func(s recorder.StreamStatus) bool { return s.Reads == s.Deadlines })
	slices.SortStableFunc(lossy, func(a, b recorder.StreamStatus) int { return cmp.Compare(share(a.Counts), share(b.Counts)) })
	for _, stream := range lossy[:min(len(lossy), maxNamed)] {
		lines = append(lines, fmt.Sprintf("%s:   %s %s at %s: %s", host, stream.Device, stream.Source, text.SI(hertz(stream.IntervalNs), "Hz"), account(stream.Counts, fate)))
	}
	if len(lossy) > maxNamed {
		lines = append(lines, fmt.Sprintf("%s:   and %s more: see rdmarec info", host, text.Counted(len(lossy)-maxNamed, "stream")))
	}
	return lines
}

// mergeAlike adds up the streams that a line could not tell apart.
func mergeAlike(streams []recorder.StreamStatus) (merged []recorder.StreamStatus) {
	type key struct {
		device, source string
		intervalNs     int64
	}
	places := map[key]int{}
	for _, stream := range streams {
		k := key{stream.Device, stream.Source, stream.IntervalNs}
		if i, seen := places[k]; seen {
			merged[i].Counts = merged[i].Add(stream.Counts)
		} else {
			places[k], merged = len(merged), append(merged, stream)
		}
	}
	return merged
}

func account(c schema.Counts, fate string) string {
	return fmt.Sprintf("%s of %s reads %s (%s): %s missed, %s dropped, %s failed", text.Count(c.Reads), text.Count(c.Deadlines), fate,
		text.Percent(share(c)), text.Count(c.Missed), text.Count(c.Dropped), text.Count(c.Failed))
}
