// Package drain turns the reads in the samplers' rings into batches for a
// writer, with deltas and portable counters, and commits about once a second.
//
// A series' rows leave in time order, even when its device was opened anew. At
// every commit, each stream's counts cover exactly the rows written so far.
package drain
