// Package timeline turns the bytes of ports into jobs: each with its steps, its ports' roles, and
// what each port did when. It measures, and judges nothing. docs/diagnose.md explains the method.
//
// Times are seconds since the first bin. Within a job they are on the clock of its median host.
// A [Builder] keeps a bounded number of transfers, so a long job arrives in pieces that overlap.
package timeline
