// Package live keeps the last minutes of each series, fed by a growing capture
// ([Follower]) or by a recorder in the same process ([Receiver]).
//
// Both hand out a [View], which never changes. It says until when each of its
// figures holds, so that they expire even if no later view comes. Rates follow the
// rules of package series, and findings those of package diagnose. Memory follows
// the number of series and the window, not the time that has passed.
package live
