// Package session joins a recorder to a sink, and tells the user how the
// recording goes: the forecast, the live line and the summary. It works on Linux.
package session
