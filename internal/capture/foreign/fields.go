package foreign

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

const (
	hostColumn = iota
	recordingColumn
	deviceColumn
	counterColumn
	timeColumn
	readColumn
	valueColumn
	columnCount

	nameColumns = counterColumn + 1
)

var columnNames = [columnCount]string{"host", "recording", "device", "counter", "time_ns", "read_ns", "value"}

func isOptional(column int) bool { return column == recordingColumn || column == readColumn }

// A field says where a column's values lie, and how to read them.
type field struct {
	// index is the column's place in the file, or -1 if it is not there. All
	// rows then have the value constant.
	index    int
	constant parquet.Value

	nullable, unsigned bool
	// scale turns the column's unit of time into nanoseconds.
	scale int64
}

// findFields looks for each column in the file, in any letter case, and then in
// the names of its folders, where Spark and DuckDB put what they partition by.
func findFields(file *parquet.File, path string) (fields [columnCount]field, err error) {
	durations := arrowDurations(file)
	var missing []string
	for i, name := range columnNames {
		column := file.Root().Column(name)
		for _, other := range file.Root().Columns() {
			if column == nil && strings.EqualFold(strings.TrimSpace(other.Name()), name) {
				column = other
			}
		}
		fields[i] = field{index: -1, scale: 1}
		if column != nil {
			if fields[i], err = newField(i, column, durations[column.Name()]); err != nil {
				return fields, fmt.Errorf("column %s %w", name, err)
			}
		} else if value, found := partitionValue(path, name); found && i < nameColumns {
			fields[i].constant = parquet.ByteArrayValue([]byte(value))
		} else if !isOptional(i) {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fields, fmt.Errorf("it is no capture: it lacks the columns %s", strings.Join(missing, ", "))
	}
	return fields, nil
}

// partitionValue finds the nearest folder above path that is named like device=mlx5_0%2F1.
func partitionValue(path, column string) (value string, found bool) {
	absolute, err := filepath.Abs(path)
	for dir, below := filepath.Dir(absolute), ""; err == nil && dir != below; dir, below = filepath.Dir(dir), dir {
		if key, value, ok := strings.Cut(filepath.Base(dir), "="); ok && strings.EqualFold(key, column) {
			if unescaped, err := url.PathUnescape(value); err == nil {
				value = unescaped
			}
			return value, true
		}
	}
	return "", false
}

func newField(role int, column *parquet.Column, durationScale int64) (field, error) {
	f := field{index: column.Index(), nullable: column.Optional(), scale: max(durationScale, 1)}
	if !column.Leaf() || column.Repeated() {
		return f, errors.New("holds lists or structs: give each sample a row")
	}
	kind := column.Type().Kind()
	isInteger := kind == parquet.Int32 || kind == parquet.Int64
	usable := isInteger || kind == parquet.Float || kind == parquet.Double || kind == parquet.Int96 && role == timeColumn
	if logical := column.Type().LogicalType(); logical != nil {
		switch logical := logical.Value.(type) {
		case nil:
		case *format.NullType:
			return field{index: -1}, nil
		case *format.IntType:
			f.unsigned = !logical.IsSigned
		case *format.DecimalType:
			usable = usable && logical.Scale == 0
		case *format.TimestampType:
			f.scale = nanosecondsIn(logical.Unit)
		case *format.TimeType:
			f.scale = nanosecondsIn(logical.Unit)
		default:
			usable = false
		}
	}
	switch {
	case role < nameColumns && kind != parquet.ByteArray && (!isInteger || !usable):
		return f, errors.New("is not text: cast it to VARCHAR")
	case role >= nameColumns && !usable:
		return f, errors.New("does not hold plain integers: cast it to BIGINT, with times in nanoseconds")
	}
	return f, nil
}

func nanosecondsIn(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 1e6
	case *format.MicroSeconds:
		return 1e3
	}
	return 1
}

func (f *field) integer(v parquet.Value) int64 {
	switch {
	case v.Kind() != parquet.Int32:
		return v.Int64()
	case f.unsigned:
		return int64(v.Uint32())
	}
	return int64(v.Int32())
}

// isAbsent takes NaN for null too, as pandas does.
func isAbsent(v parquet.Value) bool {
	return v.IsNull() || v.Kind() == parquet.Double && math.IsNaN(v.Double()) || v.Kind() == parquet.Float && math.IsNaN(float64(v.Float()))
}

// number returns a time in nanoseconds, or a value.
func (f *field) number(role int, v parquet.Value) (int64, error) {
	switch kind := v.Kind(); {
	case kind == parquet.Int32 || kind == parquet.Int64:
		n := f.integer(v)
		if f.scale > 1 && (n > math.MaxInt64/f.scale || n < 0) {
			return 0, errors.New("holds a time outside the years 1970 to 2262")
		}
		return n * f.scale, nil
	case kind == parquet.Int96: // Spark's timestamp: nanoseconds into the day, and the Julian day
		const julian1970, dayNs, lastDay = 2_440_588, 86_400e9, 106_750
		parts := v.Int96()
		if parts[2]-julian1970 > lastDay {
			return 0, errors.New("holds a time outside the years 1970 to 2262")
		}
		return int64(parts[2]-julian1970)*dayNs + (int64(parts[1])<<32 | int64(parts[0])), nil
	case kind == parquet.Float:
		return wholeNumber(float64(v.Float()), 1<<24)
	case role == timeColumn:
		// A double holds a time of today to 256 ns, which is less than any read takes.
		return wholeNumber(math.Round(v.Double()), 1<<62)
	}
	return wholeNumber(v.Double(), 1<<53)
}

func wholeNumber(x, limit float64) (int64, error) {
	switch {
	case math.Abs(x) > limit:
		return 0, fmt.Errorf("holds floats as large as %g, which have lost their last digits: keep the column an integer from the start", x)
	case x != math.Trunc(x):
		return 0, fmt.Errorf("holds %v, which is no whole number: round it, and cast it to BIGINT", x)
	}
	return int64(x), nil
}
