package query_test

import (
	"os"
	"sync"
	"testing"

	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
)

func TestQueriesMayRunAtOnce(t *testing.T) {
	dir := t.TempDir()
	capturetest.Write(t, dir, recordingOf("a", 10*ms, txBytes("d", sampled(0, 5*second, 10*ms, steady))))
	damaged := recordingOf("b", 10*ms, txBytes("d", sampled(0, 5*second, 10*ms, steady)))
	damaged.GroupCuts = damaged.GroupCuts[:4]
	path := capturetest.Write(t, dir, damaged)[0]
	data := must(os.ReadFile(path))(t)
	data[len(data)/4] ^= 1
	check(t, os.WriteFile(path, data, 0o666))

	c := must(query.Open(t.Context(), dir))(t)
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			snapshot, err := c, error(nil)
			if i%4 == 0 {
				if snapshot, err = c.Refresh(t.Context()); err != nil {
					t.Error(err)
					return
				}
			}
			rows, err := snapshot.Summarize(t.Context(), query.Selection{}, query.Shape{SumHosts: i%2 == 0})
			if err != nil || len(rows) != 1 || rows[0].Delta.Int64() != 5e9 || len(snapshot.Problems()) != 1 {
				t.Errorf("got %+v, %v and the problems %v", rows, err, snapshot.Problems())
			}
		})
	}
	all.Wait()
}
