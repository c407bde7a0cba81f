// Package capture finds the files of a capture, sums them up by recording, and
// reads just the rows that a selection needs. It is the [samples.Source] of folders.
//
// Load, then Verify, then read with cursors. Memory follows the number of series and files, not of rows.
package capture
