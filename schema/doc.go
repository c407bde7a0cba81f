// Package schema says what a capture is: its rows, the facts stored beside
// them, and the rule for a counter's increase.
//
// A recorder hands [Batch] values to a [Writer]. The JSON keys of [Metadata]
// are stored data: later releases add keys, and never change or drop one.
package schema
