// Package live shows the present of a growing capture ([Follower]), or of a recorder in the same process ([Receiver]).
//
// Both hand out a [View], which never changes. It says until when each of its figures holds, by this
// machine's clock, so that they expire even if no later view comes. The figures are those
// of a [query.Tail], and the findings those of [diagnose.Diagnose] on its last minute.
// Jobs are remembered beyond that minute, and a follower goes back to the files for slow steps and long silences.
package live
