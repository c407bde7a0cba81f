// Package capfile writes and reads one file of a capture, as docs/format.md
// and FRAMES.md describe it.
//
// A file is Parquet with frames between its row groups. The frames hold enough
// to rebuild the footer after a crash and to find a series' pages, and their
// checksums cover every byte. No length is trusted before it is checked.
package capfile
