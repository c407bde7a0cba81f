//go:build !linux

package clock

import "github.com/rdmarec/rdmarec/schema"

// KernelState returns nil: only Linux is asked for its view of the wall clock.
func KernelState() *schema.Clock { return nil }

// Only Linux has samplers, which sleep by the kernel's clock.
const kernelMonotonicAtStart = 0
