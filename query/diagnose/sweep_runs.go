package diagnose

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/schema"
)

// bytesPerUnit has the units in which benchmarks give a bandwidth.
var bytesPerUnit = map[string]float64{"GB/s": 1e9, "MB/s": 1e6, "MiB/s": 1 << 20, "Gb/s": 1e9 / 8}

// A runKey is what the rows of one run share.
type runKey struct {
	benchmark, test, column, unit string
	dataType, operation, root     string
	host, rank, device            string
}

func runKeyOf(r schema.Result) runKey {
	return runKey{r.Benchmark, r.Test, r.Column, r.ReportedUnit, r.Type, r.Operation, r.Root, r.Host, r.Rank, r.Device}
}

// rowsOf returns a row for each result in the order of their lines, with all that is known without the counters.
func rowsOf(results []schema.Result) []SweepRow {
	slices.SortStableFunc(results, func(a, b schema.Result) int { return cmp.Compare(a.EndNs, b.EndNs) })
	rows := make([]SweepRow, len(results))
	runs, latest := 0, map[runKey]SweepRow{}
	for i, r := range results {
		before := latest[runKeyOf(r)]
		row := SweepRow{Result: r, Run: before.Run, ReportedRate: r.Reported * cmp.Or(bytesPerUnit[r.ReportedUnit], math.NaN()), Packets: math.NaN()}
		if row.Run == 0 || r.Size < before.Size {
			runs++
			row.Run = runs
		}
		if r.Failed {
			row.Notes = append(row.Notes, NoteWrong)
		}
		// It warms up anew for each type, operation and root.
		if r.Benchmark == "nccl-tests" && before.EndNs != r.StartNs {
			row.Notes = append(row.Notes, NoteWarmUp)
		}
		// The server of a one-sided perftest prints one row, even if its client ran every size up to this one.
		const lastOfAll = 1 << 23
		if r.Server && r.Size == lastOfAll && before.EndNs != r.StartNs {
			row.Notes = append(row.Notes, NoteAllSizes)
		}
		rows[i], latest[runKeyOf(r)] = row, row
	}
	noteConcurrent(rows)
	return rows
}

// noteConcurrent notes the rows that share over a tenth of their time with another.
func noteConcurrent(rows []SweepRow) {
	sharedNs := make([]int64, len(rows))
	for i, row := range rows {
		for j := i - 1; j >= 0 && rows[j].EndNs > row.StartNs; j-- {
			ns := rows[j].EndNs - max(row.StartNs, rows[j].StartNs)
			sharedNs[i], sharedNs[j] = sharedNs[i]+ns, sharedNs[j]+ns
		}
	}
	for i, row := range rows {
		if sharedNs[i] > (row.EndNs-row.StartNs)/10 {
			rows[i].Notes = append(rows[i].Notes, NoteConcurrent)
		}
	}
}

// ownPorts returns the ports of the perftest that printed a row, if another ran beside it and they can be told.
// Otherwise it returns nil, and all ports count.
func (r *SweepRow) ownPorts(ports map[Port][]string) map[Port]bool {
	if r.Benchmark != "perftest" || !slices.Contains(r.Notes, NoteConcurrent) {
		return nil
	}
	host := r.Host
	if r.Rank != "" { // the wrapper may have run elsewhere, but pdsh and PALS name the host
		host, _, _ = strings.Cut(r.Rank, " ")
	}
	ofHost, ofDevice := map[Port]bool{}, map[Port]bool{}
	for port := range ports {
		if port.Host != host {
			continue
		}
		ofHost[port] = true
		if strings.HasPrefix(port.Device, r.Device+"/") {
			ofDevice[port] = true
		}
	}
	for _, own := range []map[Port]bool{ofDevice, ofHost} {
		if len(own) > 0 {
			return own
		}
	}
	return nil
}

// countsBothWays reports whether a benchmark's figure adds up what was sent and what was received.
func (r *SweepRow) countsBothWays() bool {
	test := strings.ToLower(strings.ReplaceAll(r.Test, "-", ""))
	names := []string{"bidir"}
	if r.Benchmark == "imb" {
		names = append(names, "sendrecv", "exchange", "biband", "birandom")
	}
	return !math.IsNaN(r.ReportedRate) && slices.ContainsFunc(names, func(name string) bool { return strings.Contains(test, name) })
}
