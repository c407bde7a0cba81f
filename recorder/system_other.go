//go:build !linux

package recorder

import "errors"

// With no source, Open and List say that they need Linux, and never reach the rest.
var registry []registration

func kernelRelease() string     { return "" }
func descriptorsLeft(int) int   { return 0 }
func pin([]int) (func(), error) { return nil, errors.ErrUnsupported }
