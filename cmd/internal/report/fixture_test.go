package report

import (
	"bytes"
	"testing"

	"github.com/rdmarec/rdmarec/query"
)

func reportOf(t testing.TB, dir string, selection query.Selection) *report {
	t.Helper()
	c, err := query.Open(t.Context(), dir)
	check(t, err)
	r, err := read(t.Context(), c, selection, query.Shape{})
	check(t, err)
	return r
}

func htmlOf(t testing.TB, r *report) []byte {
	t.Helper()
	var out bytes.Buffer
	check(t, r.write(&out))
	return out.Bytes()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
