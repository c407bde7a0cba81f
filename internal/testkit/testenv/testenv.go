// Package testenv finds what a test needs beyond Go. Without it the test is
// skipped, or fails if CI is set.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Lacks ends a test that cannot run here.
func Lacks(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Lacks(t, "needs %s on PATH", name)
	}
	return path
}

// Setting returns the value of an environment variable that should hold what.
func Setting(t testing.TB, variable, what string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		Lacks(t, "needs %s in %s", what, variable)
	}
	return value
}

// Root ends the test unless it runs as root.
func Root(t testing.TB, why string) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lacks(t, "needs root to %s", why)
	}
}
