// Package capture finds the files of a capture, sums them up by recording, and
// reads just the rows that a selection needs.
//
// Load, then Verify, then read with cursors. Memory follows the number of
// series and files, not of rows, except for files that another program wrote.
package capture
