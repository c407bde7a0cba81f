// Package diagnose says what is wrong in a capture, and what changed between two.
//
// Its answers are typed values with no prose. It would rather name no host than a
// wrong one: where the counters cannot tell, a [Diagnosis] says what it could not compare.
package diagnose
