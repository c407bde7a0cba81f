// Package drain turns the reads in the samplers' rings into batches for a
// writer, with deltas and portable counters, and commits about once a second.
//
// It stores what the rules of package series make of each reading, rounds the
// times that we took ourselves, and replaces a driver's that cannot be true.
//
// A series' rows leave in time order, even when its device was opened anew. At
// every commit, each stream's counts cover exactly the rows written so far.
package drain
