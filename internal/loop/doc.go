// Package loop finds a job's steps in the bytes that its hosts send and
// receive, and who holds the job back. docs/diagnose.md explains the method.
//
// A [Finder] takes rates on a grid of time, from a capture or from a live
// recorder, and keeps only a window of them. A host is named only on evidence
// that its own clock gives, so a clock that is off cannot make it look late.
package loop
