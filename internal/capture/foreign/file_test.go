package foreign

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/rdmarec/rdmarec/internal/series"
	"github.com/rdmarec/rdmarec/internal/storage"
)

type plainRow struct {
	Host    string `parquet:"host"`
	Device  string `parquet:"device,dict"`
	Counter string `parquet:"counter,plain"`
	TimeNs  int64  `parquet:"time_ns,delta"`
	ReadNs  uint32 `parquet:"read_ns"`
	Value   *int64 `parquet:"value,optional"`
}

// written returns the same ten rows of one series, of which the fourth has no value, as parquet-go writes them in several ways.
func written(t testing.TB) (files [][]byte) {
	var rows []plainRow
	for i := range int64(10) {
		rows = append(rows, plainRow{"h", "d", "c", 100 * i, 1 << 31, new(i * i)})
	}
	rows[3].Value = nil
	for _, options := range [][]parquet.WriterOption{
		{parquet.DataPageVersion(1)},
		{parquet.DataPageVersion(2), parquet.MaxRowsPerRowGroup(4)},
		{parquet.Compression(&parquet.Snappy)},
		{parquet.Compression(&parquet.Lz4Raw), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.DeltaByteArray)},
		{parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(1)},
		{parquet.KeyValueMetadata("rdmarec", `{"format_version":1,"later":[],"series":[{"device":"d","counter":"c","bits":32}]}`)},
	} {
		var out bytes.Buffer
		if err := parquet.Write(&out, rows, options...); err != nil {
			t.Fatal(err)
		}
		files = append(files, out.Bytes())
	}
	return files
}

func readBytes(data []byte) (*File, error) {
	f := &File{Size: int64(len(data))}
	f.in = &reopened{users: 1} // it is never opened
	return f, f.read(context.Background(), bytes.NewReader(data))
}

func TestReadsWhatParquetGoWrites(t *testing.T) {
	files := written(t)
	for i, data := range files {
		f, err := readBytes(data)
		if err != nil {
			t.Fatalf("file %d: %v", i, err)
		}
		var b series.Run
		rows := newRowReader(f.Series)
		rows.read(&b, 500)
		if got := fmt.Sprint(b.TimeNs, b.ReadNs[0], b.Value, f.Rows); got != "[0 100 200 400 500] 2147483648 [0 1 4 16 25] 9" {
			t.Errorf("file %d: %s", i, got)
		}
		if s, hasFacts := f.Series[0], i == len(files)-1; s.AssumedKind == hasFacts || (s.Facts.Bits == 32) != hasFacts {
			t.Errorf("file %d: %+v", i, s.Facts)
		}
	}
}

func TestRowsAreReadAgainWhenThereIsNoRoom(t *testing.T) {
	roomToKeep.Add(-1 << 40)
	defer roomToKeep.Add(1 << 40)
	var all []plainRow
	for i := range int64(3000) {
		all = append(all, plainRow{"h", "d", fmt.Sprint("c", i%3), i / 3, 0, new(i)})
	}
	path := filepath.Join(t.TempDir(), "x.parquet")
	if err := parquet.WriteFile(path, all, parquet.MaxRowsPerRowGroup(100)); err != nil {
		t.Fatal(err)
	}
	f, err := Read(t.Context(), storage.Local(path))
	if err != nil {
		t.Fatal(err)
	}
	var readers sync.WaitGroup
	for i := range f.Series {
		readers.Go(func() {
			var b series.Run
			rows := newRowReader(f.Series[i : i+1])
			for n := range int64(1000) {
				if !rows.read(&b, n) || !slices.Equal(b.Value, []int64{3*n + int64(i)}) {
					t.Errorf("row %d of series %d is %v, %v", n, i, b.Value, rows.err)
					return
				}
			}
		})
	}
	readers.Wait()

	runtime.GC()
	if err := os.WriteFile(path, []byte("other"), 0o666); err != nil {
		t.Fatal(err)
	}
	if rows := newRowReader(f.Series[:1]); rows.read(new(series.Run), 1000) || !errors.Is(rows.err, errChanged) {
		t.Errorf("a changed file gives %v", rows.err)
	}
}

// A run of 0xff bytes makes whichever size it hits huge.
func TestDamageCostsLittleMemory(t *testing.T) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for i, whole := range written(t)[:2] {
		for at := range len(whole) - 4 {
			data := slices.Clone(whole)
			copy(data[at:], "\xfe\xff\xff\x7f")
			metrics.Read(allocated)
			before := allocated[0].Value.Uint64()
			_, _ = readBytes(data)
			if metrics.Read(allocated); allocated[0].Value.Uint64()-before > 160<<20 {
				t.Fatalf("damage at byte %d of file %d takes %d MiB", at, i, (allocated[0].Value.Uint64()-before)>>20)
			}
		}
	}
}

// Each byte opens one more struct or list in an unknown field, which would overflow the stack.
func TestAFooterThatNestsWithoutEndIsRefused(t *testing.T) {
	for _, nesting := range []string{"\xfc", "\xf9\x1c", "\x19"} {
		footer := append([]byte{0xf0 | nesting[0]}, bytes.Repeat([]byte(nesting), 16<<20)...)
		data := slices.Concat([]byte("PAR1"), footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte("PAR1"))
		if _, err := readBytes(data); err == nil {
			t.Errorf("%q is read", nesting)
		}
	}
}

func TestGuardAddsUpRuns(t *testing.T) {
	for runs, want := range map[string]bool{
		"\x14\x01":                 true,  // 10 times a 1
		"\x03\xff\x04\x00":         true,  // 8 packed values, then two zeros
		"\x02\x01\xfe\xff\x7f\x01": false, // a million times a 1
	} {
		if runsFit([]byte(runs), 1, 10) != want {
			t.Errorf("%q: want %t", runs, want)
		}
	}
}

func FuzzForeign(f *testing.F) {
	for _, data := range written(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := readBytes(data)
		if err != nil {
			return
		}
		for _, s := range file.Series {
			var b series.Run
			var count int64
			for rows := newRowReader([]*Series{s}); rows.read(&b, s.LastNs); count += int64(len(b.TimeNs)) {
				if !slices.IsSorted(b.TimeNs) {
					t.Fatalf("times %v", b.TimeNs)
				}
			}
			if count != s.Rows {
				t.Errorf("%d rows of %d", count, s.Rows)
			}
		}
	})
}

// The schema is the one that pyarrow writes for a time_ns of timedelta64[us].
func TestDurationsHaveTheirUnit(t *testing.T) {
	const arrowSchema = "/////3gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAEAAAAUAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAESEAAAACAAAAAEAAAAAAAAAAcAAAB0aW1lX25zAAAABgAIAAYABgAAAAAAAgA="
	var out bytes.Buffer
	if err := parquet.Write(&out, []plainRow{{"h", "d", "c", 7, 0, new(int64(1))}}, parquet.KeyValueMetadata("ARROW:schema", arrowSchema)); err != nil {
		t.Fatal(err)
	}
	if f, err := readBytes(out.Bytes()); err != nil || f.FirstNs != 7000 {
		t.Errorf("7 µs is %d ns, %v", f.FirstNs, err)
	}
}

// Each column's pages end at other rows, and no row may get a neighbour's cell.
func TestColumnsStayInStep(t *testing.T) {
	var all []plainRow
	for i := range int64(3000) {
		all = append(all, plainRow{"h", "d", fmt.Sprint("counter", i/1000), i, uint32(2 * i), new(3 * i)})
		if i%10 == 0 {
			all[i].Value = nil
		}
	}
	var out bytes.Buffer
	if err := parquet.Write(&out, all, parquet.PageBufferSize(1500)); err != nil {
		t.Fatal(err)
	}
	f, err := readBytes(out.Bytes())
	if err != nil || f.Rows != 2700 {
		t.Fatalf("%d rows, %v", f.Rows, err)
	}
	for _, s := range f.Series {
		var b series.Run
		rows := newRowReader([]*Series{s})
		rows.read(&b, s.LastNs)
		for at, i := range b.TimeNs {
			if s.Facts.Counter != all[i].Counter || b.ReadNs[at] != 2*i || b.Value[at] != 3*i {
				t.Fatalf("row %d is %s, %d, %d", i, s.Facts.Counter, b.ReadNs[at], b.Value[at])
			}
		}
	}
}
