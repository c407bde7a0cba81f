// Package wrap runs a command so that neither it nor its launcher can tell
// that a wrapper stands between them. It works on Linux.
//
// The command stays in the wrapper's process group, so that the terminal, the
// shell and pipelines work as without the wrapper. It gets each signal once,
// whether that was sent to the wrapper or to the group.
//
// Watching the output does not change its kind. A file stays in place and is
// followed; only a pipe stands in for a pipe, and a terminal for a terminal.
package wrap
