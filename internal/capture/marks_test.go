package capture

import (
	"strings"
	"testing"
)

func FuzzMarks(f *testing.F) {
	f.Add("{\"time_ns\":1,\"name\":\"a\"}\r\n\n{\"time_ns\":")
	f.Fuzz(func(t *testing.T, text string) {
		marks, bad := parseMarks(strings.NewReader(text))
		for _, mark := range marks {
			if mark.TimeNs <= 0 || mark.Name == "" || len(mark.Name) > maxMarkNameBytes {
				t.Errorf("took %+v", mark)
			}
		}
		if len(bad) > maxBadLines+1 || len(marks)+min(len(bad), maxBadLines) > strings.Count(text, "\n")+1 {
			t.Errorf("%d marks and %d errors", len(marks), len(bad))
		}
	})
}
