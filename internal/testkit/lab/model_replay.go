package lab

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
)

// An operation is one event of a timeline. Its times are microseconds.
type operation struct {
	Name, Ph string
	Tid      int
	Ts, Dur  float64
	Args     struct{ Step int }
}

// directions says which way each operation's bytes go. The others stay off the network, or are tiny.
var directions = map[string][]int{
	"forward-send": {tx}, "backward-send": {tx}, "forward-recv": {rx}, "backward-recv": {rx},
	"params-all-gather": {tx, rx}, "grads-reduce-scatter": {tx, rx}, "embedding-grads-all-reduce": {tx, rx},
}

// traces holds what is known of each timeline. Only one of every `alike` ranks was traced, and stands for them all.
// The cost follows from the slowdown that ByteDance computed.
var traces = map[string]struct {
	ranks, gpus, alike, stages, rate int
	fault                            string
	culprits                         []int
	cost                             float64
}{
	"timeline-ST.json.gz": {8, 1, 1, 4, 1000, "heavy-stage", []int{6, 7}, 1 - 1/1.18},
	"timeline-SE.json.gz": {128, 8, 2, 2, 200, "uneven", nil, 1 - 1/1.54},
	"timeline-AR.json.gz": {64, 8, 4, 4, 100, "late-gpu", []int{0, 1, 2, 3}, 1 - 1/1.97},
}

// Replay lays the steps of one of ByteDance's timelines end to end, and writes their capture under a folder.
// It has no byte counts, so each kind of operation
// of a stage moves what a busy link would carry in its median time.
func Replay(folder, path string, seed int64, steps int) (*Case, error) {
	all, err := loadOperations(path)
	if err != nil {
		return nil, err
	}
	trace := traces[filepath.Base(path)]
	c := newCluster(seed, trace.rate)
	c.build(trace.ranks/trace.gpus, trace.gpus)
	type kind struct {
		name  string
		stage int
	}
	kindOf := func(op operation) kind { return kind{op.Name, op.Tid / 5 * trace.stages / trace.ranks} }
	byStep, lengths := map[int][]operation{}, map[kind][]float64{}
	for _, op := range all {
		if op.Ph == "X" {
			byStep[op.Args.Step], lengths[kindOf(op)] = append(byStep[op.Args.Step], op), append(lengths[kindOf(op)], op.Dur/1e6)
		}
	}
	for _, seconds := range lengths {
		slices.Sort(seconds)
	}

	now := 1.0
	for _, number := range slices.Sorted(maps.Keys(byStep))[:min(steps, len(byStep))] {
		ops, end := byStep[number], now
		first := slices.MinFunc(ops, func(a, b operation) int { return int(a.Ts - b.Ts) }).Ts
		for _, op := range ops {
			start, seconds, usual := now+(op.Ts-first)/1e6, max(op.Dur/1e6, 1e-5), lengths[kindOf(op)]
			end = max(end, start+seconds)
			bytes := .6 * bytesPerSecond * usual[len(usual)/2]
			for _, direction := range directions[op.Name] {
				for rank := op.Tid / 5; rank < op.Tid/5+trace.alike; rank++ {
					c.count(rank, direction, start, seconds, bytes)
					c.count(rank, 1-direction, start, seconds, bytes/20000)
				}
			}
		}
		now = end
		c.endStep(now)
	}
	c.end = now + .3

	truth := &Case{Name: fmt.Sprint(filepath.Base(path), "-", seed), Job: "replay", Fault: trace.fault, Cost: trace.cost}
	truth.Culprits = lists.Distinct(trace.culprits, c.hostName)
	return c.finish(truth, folder)
}

func loadOperations(path string) (ops []operation, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	err = json.NewDecoder(text).Decode(&ops)
	return ops, err
}
