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
	"github.com/rdmarec/rdmarec/sink"
)

// openEnded is how long a recording without --duration should have room for.
const openEnded = 24 * time.Hour

// trial is the time between two looks at the files' growth. It cannot be told
// beforehand, as counters that move take many times the room of those that stand still.
const trial = 30 * time.Second

func (p Plan) watchGrowth(rec *recorder.Recorder, files *sink.Sink, printLine func(string), ended <-chan struct{}) {
	ticker := time.NewTicker(trial)
	defer ticker.Stop()
	for told := 0.0; ; {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		status := rec.Status()
		told = p.tellGrowth(rec.Recording().Host, status.Elapsed, told, growth(files.BytesWritten(), files.Backlog(), status), printLine)
	}
}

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

// tellGrowth speaks when the bytes of a second are first known, and whenever
// they have doubled since. It returns the figure that was last told.
func (p Plan) tellGrowth(host string, elapsed time.Duration, told, perSecond float64, printLine func(string)) float64 {
	if perSecond <= 2*told {
		return told
	}
	printLine(fmt.Sprintf("%s: so far the files grow by about %s an hour", host, text.Size(int64(3600*perSecond))))
	if p.Recorder.Duration > 0 {
		p.Recorder.Duration = max(p.Recorder.Duration-elapsed, 1) // only the rest needs room
	}
	p.checkSpace(host, perSecond, printLine)
	return perSecond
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
