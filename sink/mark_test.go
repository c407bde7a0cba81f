package sink

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/schema"
)

func TestAMarkSurvivesATornLineBeforeIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	check(t, Mark(dir, "a\nb", time.Unix(1e9, 0)))
	marks, err := os.OpenFile(filepath.Join(dir, names(t, dir)[0]), os.O_APPEND|os.O_WRONLY, 0)
	check(t, err)
	_, err = marks.WriteString(`{"time_ns":15`)
	check(t, err)
	check(t, marks.Close())
	check(t, Mark(dir, "c", time.Unix(2e9, 0)))

	check(t, onDisk(t, dir, Options{}, working()).run(1).Close())
	set := capturetest.Load(t, dir)
	if want := []schema.Mark{{TimeNs: 1e18, Name: "a\nb"}, {TimeNs: 2e18, Name: "c"}}; !slices.Equal(set.Marks, want) || len(set.BadMarks) != 1 {
		t.Errorf("got %v and %v", set.Marks, set.BadMarks)
	}
}

func TestABadMarkWritesNothing(t *testing.T) {
	dir := t.TempDir()
	for name, at := range map[string]time.Time{" ": time.Now(), "\xff": time.Now(), strings.Repeat("x", 1025): time.Now(), "no time": {}, "far": time.Unix(1<<40, 0)} {
		if err := Mark(dir, name, at); !usage.Is(err) {
			t.Errorf("%.9q: %v", name, err)
		}
	}
	wantNames(t, dir)
}
