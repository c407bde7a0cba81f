// Package kerneltest holds the tests that drive the rdmarec binary on a real
// kernel. They change its devices and its clock, so they run only in the guest
// of .ci/guest, by make test-kernel.
package kerneltest
