//go:build !linux

package signals

import "context"

// Signals exists only so that the recorder builds: it refuses to open anywhere but on Linux.
type Signals struct{}

// New returns nil.
func New(Config) *Signals { return nil }

// Watch does nothing.
func (*Signals) Watch(int) {}

// Run does nothing.
func (*Signals) Run(context.Context) {}
