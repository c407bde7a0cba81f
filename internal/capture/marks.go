package capture

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rdmarec/rdmarec/internal/capfile"
	"github.com/rdmarec/rdmarec/schema"
)

const (
	maxMarkNameBytes = 1024
	maxMarksBytes    = 64 << 20
	// maxBadLines are named in a file; the rest are counted.
	maxBadLines = 10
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

func readMarks(paths []string) (marks []schema.Mark, problems []Problem) {
	for _, path := range paths {
		good, bad := readMarksFile(path)
		marks = append(marks, good...)
		for _, err := range bad {
			problems = append(problems, Problem{path, err})
		}
	}
	slices.SortStableFunc(marks, func(a, b schema.Mark) int { return cmp.Compare(a.TimeNs, b.TimeNs) })
	return slices.Compact(marks), problems
}

func readMarksFile(path string) ([]schema.Mark, []error) {
	file, size, err := capfile.OpenRegular(path)
	if err != nil {
		return nil, []error{err}
	}
	defer file.Close()
	if size > maxMarksBytes {
		return nil, []error{fmt.Errorf("it is over the limit of %d MiB", maxMarksBytes>>20)}
	}
	return parseMarks(io.LimitReader(file, size))
}

func parseMarks(in io.Reader) (marks []schema.Mark, bad []error) {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxMarksBytes+1)
	badLines := 0
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		var mark schema.Mark
		err := errors.New(`it is not like {"time_ns":1798177517000000000,"name":"warmup"}`)
		if json.Unmarshal(line, &mark) == nil {
			err = CheckMark(mark)
		}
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
