package foreign

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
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
	return f, f.read(context.Background(), bytes.NewReader(data))
}

func TestReadsWhatParquetGoWrites(t *testing.T) {
	files := written(t)
	for i, data := range files {
		f, err := readBytes(data)
		if err != nil {
			t.Fatalf("file %d: %v", i, err)
		}
		var b Block
		rows := NewRows(f.Series)
		rows.Read(&b, 500)
		if got := fmt.Sprint(b.TimeNs, b.ReadNs[0], b.Value, f.Rows); got != "[0 100 200 400 500] 2147483648 [0 1 4 16 25] 9" {
			t.Errorf("file %d: %s", i, got)
		}
		if s, hasFacts := f.Series[0], i == len(files)-1; s.AssumedKind == hasFacts || (s.Facts.Bits == 32) != hasFacts {
			t.Errorf("file %d: %+v", i, s.Facts)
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
		for _, series := range file.Series {
			var b Block
			var count int64
			for rows := NewRows([]*Series{series}); rows.Read(&b, series.LastNs); count += int64(len(b.TimeNs)) {
				if !slices.IsSorted(b.TimeNs) {
					t.Fatalf("times %v", b.TimeNs)
				}
			}
			if count != series.Rows {
				t.Errorf("%d rows of %d", count, series.Rows)
			}
		}
	})
}
