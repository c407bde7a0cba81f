package schema

// ShareMet returns the share of the deadlines whose read was stored. It is NaN if there were none.
func (c Counts) ShareMet() float64 { return float64(c.Reads) / float64(c.Deadlines) }

// LacksSamples reports whether more is missing than the odd deadline that a busy
// host misses: a read was dropped or failed, or over 5% of the deadlines were missed.
func (c Counts) LacksSamples() bool { return c.Dropped+c.Failed > 0 || c.Missed > c.Deadlines/20 }
