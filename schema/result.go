package schema

// A Result is one row of a benchmark's table, as a wrapped command printed it.
// It is also a phase, named by its size.
type Result struct {
	// StartNs is when the row or heading before it was printed, and EndNs when the row itself was.
	StartNs int64 `json:"start_ns"`
	EndNs   int64 `json:"end_ns"`
	// Benchmark is the suite: "nccl-tests", "perftest", "osu" or "imb".
	Benchmark string `json:"benchmark"`
	// Test is the title that it printed, if any, such as "all_reduce_perf" or "RDMA_Write BW Test".
	Test string `json:"test,omitempty"`
	// Type, Operation and Root are as it printed them, if it has them: "float", "sum", "0".
	Type      string `json:"type,omitempty"`
	Operation string `json:"operation,omitempty"`
	Root      string `json:"root,omitempty"`
	// Size is the message size in bytes.
	Size int64 `json:"size"`
	// Reported is the benchmark's headline figure, from the column that Column names.
	Reported float64 `json:"reported"`
	Column   string  `json:"column"`
	// ReportedUnit is "GB/s", "MB/s", "MiB/s", "Gb/s" or "us".
	ReportedUnit string `json:"reported_unit"`
	// Checked is set if the benchmark checked the values that arrived, and Failed if some were wrong.
	// Wrong is how many, if it says so.
	Checked bool  `json:"checked,omitempty"`
	Failed  bool  `json:"failed,omitempty"`
	Wrong   int64 `json:"wrong,omitempty"`

	// Host is the one whose wrapper read the row. A marks file has it beside the result.
	Host string `json:"-"`
	// Rank is the tag that a launcher put before the row, if any.
	Rank string `json:"rank,omitempty"`
	// Device is the one that perftest said it uses, such as "mlx5_0". Server is set for the end that waited for a client.
	Device string `json:"device,omitempty"`
	Server bool   `json:"server,omitempty"`
}
