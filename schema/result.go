package schema

// A Result is one row of a benchmark's table, as a wrapped command printed it.
// It is also a phase, named by its size.
type Result struct {
	// StartNs is when the row or heading before it was printed, and EndNs when the row itself was.
	StartNs int64 `json:"start_ns"`
	EndNs   int64 `json:"end_ns"`
	// Benchmark is the suite: "nccl-tests", "perftest" or "osu".
	Benchmark string `json:"benchmark"`
	// Test is the title that it printed, if any, such as "all_reduce_perf" or "RDMA_Write BW Test".
	Test string `json:"test,omitempty"`
	// Size is the message size in bytes.
	Size int64 `json:"size"`
	// Reported is the benchmark's headline figure, from the column that Column names.
	Reported float64 `json:"reported"`
	Column   string  `json:"column"`
	// ReportedUnit is "GB/s", "MB/s", "MiB/s", "Gb/s" or "us".
	ReportedUnit string `json:"reported_unit"`
}
