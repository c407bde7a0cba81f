// Package automark makes marks from the lines that a command prints: the rows
// of known benchmarks, and lines that match the user's patterns.
//
// It never holds the output up for long. Its memory is bounded whatever the
// output is, and it writes the marks from a goroutine of its own.
package automark
