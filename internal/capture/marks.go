package capture

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/internal/storage"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	maxMarkNameBytes = 1024
	maxMarksBytes    = 64 << 20
	// maxBadLines are named in a file; the rest are counted.
	maxBadLines = 10
	// earliestMarkNs is in 1973. A time in seconds, milliseconds or microseconds
	// lies before it, and its phase would cover the whole capture.
	earliestMarkNs = 1e17
)

// CheckMark refuses a mark that readers would pass over.
func CheckMark(mark schema.Mark) error {
	switch {
	case strings.TrimSpace(mark.Name) == "":
		return errors.New("a mark needs a name")
	case len(mark.Name) > maxMarkNameBytes || !utf8.ValidString(mark.Name):
		return fmt.Errorf("a mark's name must be UTF-8 of at most %d bytes", maxMarkNameBytes)
	case mark.TimeNs <= 0:
		return errors.New("a mark needs a time_ns after 1970")
	}
	return nil
}

// readMarks needs the recordings only to see whether a host's clock was in 1970.
func readMarks(files []storage.File, recordings []*samples.Recording) (marks []schema.Mark, results []schema.Result, problems []samples.Problem) {
	earliestNs := int64(earliestMarkNs)
	if slices.ContainsFunc(recordings, func(r *samples.Recording) bool { return r.Rows > 0 && r.FirstNs < earliestMarkNs }) {
		earliestNs = 0
	}
	var lines []MarkLine
	for _, file := range files {
		good, bad := readMarksFile(file, earliestNs)
		lines = append(lines, good...)
		for _, err := range bad {
			problems = append(problems, samples.Problem{Path: file.Path(), Err: err})
		}
	}
	marks, results = resolveMarks(lines)
	return marks, results, problems
}

func readMarksFile(file storage.File, earliestNs int64) ([]MarkLine, []error) {
	in, err := file.Open()
	if err != nil {
		return nil, []error{err}
	}
	defer in.Close()
	if in.Size() > maxMarksBytes {
		return nil, []error{fmt.Errorf("it is over the limit of %d MiB", maxMarksBytes>>20)}
	}
	return parseMarks(io.NewSectionReader(in, 0, in.Size()), earliestNs)
}

func parseMarks(in io.Reader, earliestNs int64) (marks []MarkLine, bad []error) {
	// PowerShell and Notepad save with a byte order mark, and often as UTF-16.
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxMarksBytes+1)
	lines.Split(scanLines)
	badLines := 0
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if line = bytes.TrimSuffix(line, []byte(",")); len(line) == 0 {
			continue
		}
		mark, err := parseMark(line, earliestNs)
		if err == nil {
			marks = append(marks, mark)
		} else if badLines++; badLines <= maxBadLines {
			bad = append(bad, fmt.Errorf("line %d is passed over: %w", number, err))
		}
	}
	if badLines > maxBadLines {
		bad = append(bad, fmt.Errorf("%d more lines are passed over", badLines-maxBadLines))
	}
	if err := lines.Err(); err != nil {
		bad = append(bad, err)
	}
	return marks, bad
}

// scanLines also ends a line at a lone carriage return.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func parseMark(line []byte, earliestNs int64) (MarkLine, error) {
	var fields struct {
		TimeNs json.RawMessage `json:"time_ns"`
		Name   json.RawMessage `json:"name"`
		Output json.RawMessage `json:"output"`
	}
	if !utf8.Valid(line) {
		return MarkLine{}, errors.New("it is not UTF-8: save the file in that encoding")
	}
	if json.Unmarshal(line, &fields) != nil {
		return MarkLine{}, errors.New(`it is not like {"time_ns":1798177517000000000,"name":"warmup"}, with one whole mark on each line`)
	}
	timeNs, err := parseMarkTime(scalar(fields.TimeNs), earliestNs)
	if err != nil {
		return MarkLine{}, err
	}
	mark := schema.Mark{TimeNs: timeNs, Name: scalar(fields.Name)}
	return MarkLine{mark, parseOutput(fields.Output, mark)}, CheckMark(mark)
}

// scalar returns the text of a JSON string or number, without the spaces around it.
func scalar(raw json.RawMessage) string {
	var text string
	var number json.Number
	if json.Unmarshal(raw, &text) != nil && json.Unmarshal(raw, &number) == nil {
		text = number.String()
	}
	return strings.TrimSpace(text)
}

// parseMarkTime takes floats too, and keeps every digit that they have.
func parseMarkTime(text string, earliestNs int64) (int64, error) {
	if text == "" {
		return 0, errors.New("a mark needs a time_ns")
	}
	const longest = 40
	rough, err := strconv.ParseFloat(text, 64)
	if err != nil || len(text) > longest || !(rough > 0 && rough < math.MaxInt64) {
		return 0, fmt.Errorf("time_ns %.*q is no number of nanoseconds since 1970, as date +%%s%%N prints it", longest, text)
	}
	if rough < float64(earliestNs) {
		cause := "lies in the early 1970s"
		if unit := samples.CoarserUnit(int64(rough)); unit != "" {
			cause = "looks like " + unit
		}
		return 0, fmt.Errorf("time_ns %s %s: give nanoseconds since 1970, as date +%%s%%N prints them", text, cause)
	}
	exact, _, err := big.ParseFloat(text, 0, 128, big.ToNearestEven)
	if err != nil {
		return 0, err
	}
	timeNs, _ := exact.Int64()
	return timeNs, nil
}
