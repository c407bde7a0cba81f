// Package undo switches off what --enable and --per-qp have switched on, if the
// recorder is killed. A second process waits for that, at the end of a pipe. It works on Linux.
package undo

// Flag makes rdmarec record that process.
const Flag = "undo-if-killed"
