// Package gpu reads how GPUs are throttled, and their clocks, temperatures and
// power: NVIDIA's from one child process, and AMD's from sysfs. It works on Linux.
//
// Nothing here waits for the child, which may hang in the driver for good.
package gpu
