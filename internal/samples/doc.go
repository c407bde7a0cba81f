// Package samples is what queries read from: which series there are, their facts
// over time, and their samples in a range.
//
// A folder or bucket (package capture), another writer's files (foreign) and the
// last minutes in memory (recent) each provide it, and nothing above knows which
// it has. A [Set] is a snapshot: it never changes, and several goroutines may read it.
package samples
