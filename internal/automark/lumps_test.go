package automark

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/capture"
)

func TestLumpsMakeNoPhases(t *testing.T) {
	epoch, err := Compile(`Epoch (\d+)`)
	if err != nil {
		t.Fatal(err)
	}
	on, after := Rules{On: []*Pattern{epoch}}, Rules{After: []*Pattern{epoch}}
	buffer := func(line string) string { return line + strings.Repeat("x", stdioBuffer-len(line)) }
	// A chunk comes each second, and the command ends with the last. An empty one is a second of silence.
	for name, c := range map[string]struct {
		rules   Rules
		chunks  []string
		want    string
		dropped int
	}{
		"on time":               {on, []string{"Epoch 1\n", "Epoch 2\n"}, "1@1 2@2", 0},
		"all at the exit":       {on, []string{"Epoch 1\nEpoch 2\nEpoch 3\n"}, "", 3},
		"two at the exit":       {after, []string{"Epoch 1\nEpoch 2\n"}, "", 2},
		"two printed together":  {on, []string{"Epoch 1\nEpoch 2\n", "Epoch 3\n"}, "1@1 2@1 3@2", 0},
		"two, and then silence": {on, []string{"Epoch 1\nEpoch 2\n", ""}, "1@1 2@1", 0},
		"one line of each rank": {on, []string{"Epoch 1\nEpoch 1\nEpoch 1\n"}, "1@1", 0},
		"full buffers":          {after, []string{buffer("Epoch 1\n"), buffer("\nEpoch 2\n"), "\nEpoch 3\n"}, "", 3},
		"a lump in between":     {on, []string{"Epoch 1\n", "text\n", "Epoch 2\nEpoch 3\nEpoch 4\n", "Epoch 5\n"}, "1@1 (after)@2 5@4", 3},
		"a lump after an end":   {after, []string{"Epoch 1\n", "text\n", "Epoch 2\nEpoch 3\nEpoch 4\n"}, "1@0 (after)@1", 3},
		"a table at the exit":   {Rules{Results: true}, []string{"# OSU MPI Bandwidth Test v7.4\n# Size  Bandwidth (MB/s)\n1  2.0\n2  4.0\n4  8.0\n"}, "", 3},
	} {
		start, now := time.Unix(1_800_000_000, 0).UnixNano(), time.Duration(0)
		var got []string
		w := &Watcher{}
		w.connect(c.rules, capture.Command{StartNs: start}, func() int64 { return start + int64(now) }, func(line capture.MarkLine) {
			got = append(got, fmt.Sprint(line.Name, "@", time.Duration(line.TimeNs-start).Round(time.Second).Seconds()))
		})
		out := w.NewStream()
		for _, chunk := range c.chunks {
			if now += time.Second; chunk != "" {
				_, _ = out.Write([]byte(chunk))
			}
		}
		dropped := w.lumps.finish()
		w.marker.finish()
		if strings.Join(got, " ") != c.want || dropped != c.dropped {
			t.Errorf("%s: got the marks %q with %d dropped, want %q with %d", name, got, dropped, c.want, c.dropped)
		}
	}
}
