// Package capture finds the files of a capture, sums them up by recording, and
// reads just the rows that a selection needs.
//
// Load, then Verify, then read with cursors. A [Set] is a snapshot: it never
// changes, and several goroutines may read it. [Set.Refresh] makes a newer one.
// Memory follows the number of series and files, not of rows.
package capture
