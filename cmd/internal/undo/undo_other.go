//go:build !linux

package undo

import "github.com/rdmarec/rdmarec/recorder"

// Guard has nothing to guard, as only Linux records.
func Guard(*recorder.Config) (release func()) { return func() {} }
