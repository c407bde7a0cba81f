package trace

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/rdmarec/rdmarec/cmd/internal/text"
)

// firstOwnID lies above Linux's highest process ID, so that a profile's own can stay.
const firstOwnID = 5_000_001

// A writer writes the events of a trace. An error in writing sticks.
type writer struct {
	out *bufio.Writer
	err error
	// base is the time of ts 0.
	base    time.Time
	started bool
	line    []byte
	// taken holds the IDs of processes and of rdmarec's threads.
	taken  map[int64]bool
	nextID int64
	// hostIDs holds the process of each host that has tracks.
	hostIDs map[string]int64
}

func newWriter(out io.Writer, base time.Time) *writer {
	return &writer{out: bufio.NewWriterSize(out, 256<<10), base: base, taken: map[int64]bool{}}
}

func (w *writer) write(event []byte) {
	if w.started {
		w.out.WriteString(",\n") //nolint:errcheck // the next write returns the same error
	}
	_, w.err = w.out.Write(event)
	w.started, w.line = true, event[:0]
}

// appendTime writes microseconds, exact to the nanosecond. Perfetto drops an event before 0.
func appendTime(line []byte, d time.Duration) []byte {
	ns := max(int64(d), 0)
	line = strconv.AppendInt(line, ns/1000, 10)
	if fraction := ns % 1000; fraction != 0 {
		line = append(line, '.', byte('0'+fraction/100), byte('0'+fraction/10%10), byte('0'+fraction%10))
	}
	return line
}

func quote(name string) []byte {
	quoted, _ := json.Marshal(text.Safe(name)) // a string cannot fail
	return quoted
}

func (w *writer) newID() int64 {
	for w.nextID = max(w.nextID, firstOwnID); w.taken[w.nextID]; {
		w.nextID++
	}
	w.taken[w.nextID] = true
	return w.nextID
}

func (w *writer) nameProcess(pid int64, name string) {
	w.write(fmt.Appendf(w.line, `{"ph":"M","name":"process_name","pid":%d,"tid":%[1]d,"ts":0,"args":{"name":%s}}`, pid, quote(name)))
}

// newProcess asks the viewer to show the process above those of the profiles.
func (w *writer) newProcess(name string) (pid int64) {
	pid = w.newID()
	w.nameProcess(pid, name)
	w.write(fmt.Appendf(w.line, `{"ph":"M","name":"process_sort_index","pid":%d,"tid":%[1]d,"ts":0,"args":{"sort_index":%d}}`, pid, pid-2*firstOwnID))
	return pid
}

// A lane is a row of slices that do not overlap. Perfetto calls it a thread.
type lane struct{ pid, tid int64 }

func (w *writer) newLane(pid int64, name string) lane {
	l := lane{pid, w.newID()}
	w.write(fmt.Appendf(w.line, `{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"ts":0,"args":{"name":%s}}`, l.pid, l.tid, quote(name)))
	return l
}

type details map[string]any

func (w *writer) slice(l lane, category, name string, s span, args details) {
	line := fmt.Appendf(w.line, `{"ph":"X","cat":"rdmarec.%s","name":%s,"pid":%d,"tid":%d,"ts":`, category, quote(name), l.pid, l.tid)
	line = append(appendTime(line, s.start.Sub(w.base)), `,"dur":`...)
	line = appendTime(line, s.length())
	if encoded, err := json.Marshal(args); err == nil && len(args) > 0 {
		line = append(append(line, `,"args":`...), encoded...)
	}
	w.write(append(line, '}'))
}

// counterHead is all of a counter's event but its value and time. Perfetto
// names the track by the name and the unit.
func counterHead(pid int64, name, unit string) []byte {
	return fmt.Appendf(nil, `{"ph":"C","name":%s,"pid":%d,"args":{%s:`, quote(name), pid, quote(unit))
}

func (w *writer) counter(head []byte, at time.Time, value float64) {
	line := append(strconv.AppendFloat(append(w.line, head...), value, 'g', 12, 64), `},"ts":`...)
	w.write(append(appendTime(line, at.Sub(w.base)), '}'))
}
