// Package wrap runs a command so that neither it nor its launcher can tell
// that a wrapper stands between them. It works on Linux.
//
// The command stays in the wrapper's process group, so that the terminal, the
// shell and pipelines work as without the wrapper. It gets each signal once,
// whether that was sent to the wrapper or to the group.
//
// Only if [Command.Watch] is set does the output pass through the wrapper.
package wrap
