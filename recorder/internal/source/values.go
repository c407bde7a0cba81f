package source

// Values holds one read of a device of the source "host", by the counters' names. What it lacks is absent.
type Values map[string]uint64
