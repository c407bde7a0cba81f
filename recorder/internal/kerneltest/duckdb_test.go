//go:build kernel && linux

package kerneltest

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
)

// All tests share one DuckDB, since each start takes seconds under emulation.
// It ends with the tests, as its input closes, or at its first error.
var duckDB struct {
	in  io.Writer
	out *bufio.Reader
}

func startDuckDB(t *testing.T) {
	cmd := exec.Command("duckdb", "-bail", "-cmd", "SET threads = 1; SET enable_external_file_cache = false")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	duckDB.in, duckDB.out = in, bufio.NewReader(out)
}

// askDuckDB returns the answer's rows in one of DuckDB's output modes.
func askDuckDB(t *testing.T, mode, query string) string {
	t.Helper()
	if duckDB.in == nil {
		startDuckDB(t)
	}
	const end = "END_OF_ANSWER"
	fmt.Fprintf(duckDB.in, ".mode %s\n.headers off\n%s;\n.print %s\n", mode, query, end)
	for answer := ""; ; {
		line, err := duckDB.out.ReadString('\n')
		if line = strings.TrimSpace(line); line == end {
			return strings.TrimSpace(answer)
		}
		if answer += line + "\n"; err != nil {
			duckDB.in = nil
			t.Fatalf("DuckDB ended at %s\n%s", query, answer)
		}
	}
}
