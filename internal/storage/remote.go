package storage

// A Remote file lies across a network, where a read has to wait for its answer.
type Remote interface {
	File
	// Prefetch starts to fetch some bytes that are about to be read.
	Prefetch(offset, length int64)
	// Err tells why the file's store has failed, if it has. A read's error then says nothing about
	// the file, and an answer without the file would not be whole.
	Err() error
}
