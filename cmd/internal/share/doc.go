// Package share lets the wrappers on a host share one recorder process. It
// works on Linux.
//
// They meet at an abstract Unix socket named for the user, host, folder and job step.
// Binding it elects the wrapper that starts the recorder, and as it has no
// file, nothing is left after a crash. Both ends check the other's user.
//
// A wrapper is a member while its half of the connection is open, so one that
// is killed leaves like any other. Neither side ever
// waits for the other without a limit.
package share
