// Package sink stores a recording as durable, rotating Parquet files, appends
// marks, and finishes the files that a crash left behind.
//
// Each commit is appended and synced, away from the caller's goroutine. A sink
// drops nothing: while the disk is slow or failing it holds commits in a
// bounded queue, and then makes the recorder wait, which counts what it drops.
package sink
