package trace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"time"
)

// A merger copies the events of one profile. It changes only what would clash
// with another rank's: the time's base, process IDs and names, and the IDs of flows.
type merger struct {
	*writer
	profile *profile
	// number counts the profiles from 0.
	number    int64
	processes map[string]*process
	inOrder   []*process
}

type process struct {
	pid int64
	// was is the ID in the profile, which may be a word such as Spans.
	was   string
	named bool
}

func (w *writer) merge(ctx context.Context, p *profile, number int) error {
	m := merger{writer: w, profile: p, number: int64(number), processes: map[string]*process{}}
	if err := p.walk(ctx, m.copyEvent); err != nil {
		return cmp.Or(w.err, p.blame(err))
	}
	for _, process := range m.inOrder {
		if !process.named {
			w.nameProcess(process.pid, m.processName(process.was))
		}
	}
	return w.err
}

func (m *merger) processName(name string) string {
	owner := filepath.Base(m.profile.path)
	if m.profile.rank != "" {
		owner = "rank " + m.profile.rank
	}
	if m.profile.host != "" {
		owner = m.profile.host + " " + owner
	}
	if name == "" {
		return owner
	}
	return owner + ": " + name
}

func (m *merger) process(id []byte) *process {
	if known := m.processes[string(id)]; known != nil {
		return known
	}
	// To Perfetto, process 0 is the kernel.
	pid, err := strconv.ParseInt(string(id), 10, 32)
	if err != nil || pid <= 0 || m.taken[pid] {
		pid = m.newID()
	}
	p := &process{pid: pid, was: unquote(id)}
	m.taken[pid], m.processes[string(id)], m.inOrder = true, p, append(m.inOrder, p)
	return p
}

func (m *merger) copyEvent(e *event) error {
	if len(e.members) == 0 {
		return nil
	}
	if len(m.inOrder) > maxProcesses {
		return fmt.Errorf("it has over %d processes", maxProcesses)
	}
	line := m.line
	line = append(line, '{')
	for _, member := range e.members {
		name, value := e.at(member)
		line = append(append(line, name...), ':')
		switch string(name) {
		case `"ts"`:
			ns, _ := nanoseconds(value)
			line = appendTime(line, time.Duration(m.profile.baseNs-m.base.UnixNano()+ns))
		case `"pid"`:
			line = strconv.AppendInt(line, m.process(value).pid, 10)
		case `"id"`, `"bind_id"`:
			line = m.appendID(line, value)
		case `"args"`:
			line = m.appendArgs(line, e, value)
		default:
			line = append(line, value...)
		}
		line = append(line, ',')
	}
	line[len(line)-1] = '}'
	m.write(line)
	return m.err
}

// appendID keeps a flow's arrow within its rank: each rank counts its flows from 1.
func (m *merger) appendID(line, id []byte) []byte {
	const bitsForFlows = 40
	if m.number == 0 {
		return append(line, id...)
	}
	n, err := strconv.ParseUint(string(id), 10, 64)
	if err != nil {
		n, err = strconv.ParseUint(string(bytes.TrimPrefix(bytes.Trim(id, `"`), []byte("0x"))), 16, 64)
	}
	if err != nil {
		return append(line, quote(fmt.Sprintf("%d:%s", m.number, unquote(id)))...)
	}
	return strconv.AppendUint(line, n^uint64(m.number)<<bitsForFlows, 10)
}

func (m *merger) appendArgs(line []byte, e *event, args []byte) []byte {
	var fields map[string]json.RawMessage
	if !e.isMetadata() || string(e.get(`"name"`)) != `"process_name"` || json.Unmarshal(args, &fields) != nil || fields == nil {
		return append(line, args...)
	}
	m.process(e.get(`"pid"`)).named = true
	fields["name"] = quote(m.processName(unquote(fields["name"])))
	renamed, _ := json.Marshal(fields) // it has just been read
	return append(line, renamed...)
}
