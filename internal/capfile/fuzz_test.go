package capfile

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rdmarec/rdmarec/schema"
)

func openBytes(data []byte) (*Reader, error) {
	r := &Reader{in: input{bytes.NewReader(data), int64(len(data))}, open: io.NopCloser(nil)}
	return r, r.readHeader()
}

// sample returns an unfinished file of two commits, and the tail that finishes it.
func sample(t testing.TB) (data, tail []byte, last *Entry) {
	recording := schema.Recording{Host: "node1", ID: "r1"}
	ledger, data := Begin(Header{Recording: recording, FileNumber: 1})
	encoder := NewEncoder()
	for commit := range int64(2) {
		times := []int64{10*commit + 1, 10*commit + 2, 10*commit + 4, 10*commit + 1, 10*commit + 3}
		runs := []schema.Run{{Series: &schema.Series{Counter: "a"}, Rows: 3}, {Series: &schema.Series{Counter: "b"}, Rows: 2, Restart: true}}
		batch, err := schema.NewBatch(&recording, runs, schema.Columns{TickNs: times, TimeNs: times, ReadNs: times, Value: []int64{1, 50, -7, 9, 9}, Delta: times})
		if err := errors.Join(err, encoder.Add(batch)); err != nil {
			t.Fatal(err)
		}
		last = must(ledger.Prepare(encoder.Cut(&recording), schema.Progress{Streams: []schema.Stream{{ID: 1}}, Ports: []schema.Port{{Device: "nic"}}}))
		ledger.Record(last)
		data = slices.Concat(data, last.Frame, last.Body)
	}
	return data, ledger.Tail(true), last
}

// readAll reads a file both ways, and fails on rows that break what callers rely on.
func readAll(t *testing.T, data []byte) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	defer func() {
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8*maxFooterBytes {
			t.Errorf("%d bytes of input allocated %d", len(data), after.TotalAlloc-before.TotalAlloc)
		}
	}()
	r, err := openBytes(data)
	if err != nil {
		return
	}
	if contents, err := r.Contents(); err == nil {
		decodeAll(t, r, contents)
	}
	if ledger, _, err := r.Replay(); err == nil {
		decodeAll(t, r, &ledger.Contents)
		recovered, err := openBytes(slices.Concat(data[:ledger.Size], ledger.Tail(false)))
		if err == nil {
			_, err = recovered.Contents()
		}
		if err != nil {
			t.Errorf("the recovered file does not open: %v", err)
		}
	}
}

func decodeAll(t *testing.T, r *Reader, contents *Contents) {
	var d Decoder
	for _, group := range contents.Groups {
		if _, err := d.Seek(r, group, len(contents.Series)); err != nil {
			continue
		}
		_ = d.Decode(func(*Run) bool { return true }, func(run *Run, rows *Rows) error {
			timeNs := rows.TimeNs
			if run.Series >= len(contents.Series) || len(timeNs) != int(run.Rows) || len(rows.ReadNs) != len(timeNs) ||
				len(rows.Value) != len(timeNs) && len(rows.Value) != 1 || !slices.IsSorted(timeNs) || timeNs[0] < 0 {
				t.Errorf("run %+v has the times %v", run, timeNs)
			}
			return nil
		})
	}
}

// FuzzFile also spoils what lies under the checksums, and mends those: a fuzzer alone never gets past them.
func FuzzFile(f *testing.F) {
	data, tail, last := sample(f)
	contentsAt := func(file []byte, offset int) frame {
		return must(new(frameBuffers).read(input{bytes.NewReader(file), int64(len(file))}, int64(offset)))
	}
	lastOffset := len(data) - len(last.Frame) - len(last.Body)
	table := contentsAt(tail, 0)
	f.Add(uint8(0), slices.Concat(data, tail))
	f.Add(uint8(0), data)
	f.Add(uint8(1), contentsAt(data, lastOffset).contents)
	f.Add(uint8(2), table.contents)
	f.Add(uint8(3), must(deltaEncoding.EncodeInt64(nil, []int64{11, 12, 14, 11, 13})))
	f.Add(uint8(4), contentsAt(data, len(parquetMagic)).contents)
	f.Fuzz(func(t *testing.T, part uint8, spoiled []byte) {
		switch part % 5 {
		case 0:
			readAll(t, spoiled)
		case 1:
			readAll(t, slices.Concat(data[:lastOffset], appendFrame(nil, groupFrame, spoiled), last.Body, tail))
		case 2:
			frame := appendFrame(nil, tableFrame, spoiled)
			readAll(t, slices.Concat(data, le.AppendUint32(frame, uint32(len(frame))), tail[table.end+4:]))
		case 3:
			readAll(t, slices.Concat(data[:lastOffset], commitOfPage(last.index.runs, compress(nil, spoiled))))
		case 4:
			readAll(t, slices.Concat(appendFrame([]byte(parquetMagic), headerFrame, spoiled), data[contentsAt(data, len(parquetMagic)).end:]))
		}
	})
}

// commitOfPage makes a commit that has the same page in each column that readers decode.
func commitOfPage(runs []Run, stored []byte) []byte {
	body := bytes.Repeat(stored, indexedColumns)
	part := pagePart{size: int64(len(stored)), checksum: checksum(stored)}
	x := index{checksum: checksum(body), runs: runs, pages: []page{{runs: len(runs), columns: [...]pagePart{part, part, part}}}}
	for column := timeColumn; column <= valueColumn; column++ {
		x.chunks[column].size = part.size
	}
	return append(appendFrame(nil, groupFrame, append(x.append(nil), "{}"...)), body...)
}

func TestALaterVersionIsRefusedByName(t *testing.T) {
	later := appendFrame([]byte(parquetMagic), headerFrame, []byte(`{"format_version":2,"recording":[]}`))
	if _, err := openBytes(later); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v", err)
	}
	head := later[len(parquetMagic):]
	head[len(frameMagic)] = 7
	le.PutUint32(head[frameHeadBytes-4:], checksum(head[:frameHeadBytes-4]))
	if _, err := openBytes(later); err == nil || !strings.Contains(err.Error(), "framing version 7") {
		t.Errorf("got %v", err)
	}
}

func TestTheEncoderRefusesTimesThatGoBack(t *testing.T) {
	for _, times := range [][]int64{{5, 4}, {-1, 4}} {
		batch := must(schema.NewBatch(&schema.Recording{}, []schema.Run{{Series: &schema.Series{}, Rows: 2}},
			schema.Columns{TickNs: []int64{1, 2}, TimeNs: times, ReadNs: times, Value: times, Delta: times}))
		encoder := NewEncoder()
		if err := encoder.Add(batch); err == nil || encoder.Cut(&schema.Recording{}).Span().Rows != 0 {
			t.Errorf("%v was taken", times)
		}
	}
}
