package capfile

// The limits of a file. Writers finish a file before it reaches one, and readers refuse one beyond.
const (
	// maxFooterBytes also bounds a frame's contents.
	maxFooterBytes = 64 << 20
	// MaxPageBytes holds before and after decompression.
	MaxPageBytes = 128 << 20
	MaxSeries    = 100_000
	// maxGroups is the most that Parquet's 16-bit ordinal can number.
	maxGroups     = 1<<15 - 1
	maxGroupBytes = 1 << 30
	maxGroupRuns  = 1 << 20
)
