package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/internal/units"
	"github.com/rdmarec/rdmarec/internal/usage"
)

const (
	mostHosts, mostGPUs           = 4096, 16
	mostPipelineHosts, mostStages = 1024, 16
	longestSkew                   = time.Hour
)

// A job is this host's part in a simulated job.
type job struct {
	ringjob.Job
	rank int
	// skew is how far this host's clock is ahead.
	skew time.Duration
	// ports has one for each GPU.
	ports []ringjob.Port
}

// parseJob reads a list such as "hosts=4,rank=0,late=2".
func parseJob(list string) (*job, error) {
	const none = ringjob.None
	j := &job{Job: ringjob.Job{Hosts: 4, Late: none, Slow: none, Stall: none, GPUs: 1, LateGPU: none, Stages: 1, Heavy: none}}
	numbers := map[string]*int{
		"hosts": &j.Hosts, "rank": &j.rank, "late": &j.Late, "slow": &j.Slow, "stall": &j.Stall,
		"gpus": &j.GPUs, "late-gpu": &j.LateGPU, "stages": &j.Stages, "heavy": &j.Heavy,
	}
	for setting := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(setting, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		var err error
		var ok bool
		if number := numbers[key]; number != nil {
			if *number, err = strconv.Atoi(value); err != nil || *number < 0 {
				return nil, usage.Errorf("%s of a simulated job takes a whole number from 0 up, not %q", key, value)
			}
		} else if key != "skew" {
			return nil, usage.Errorf("a simulated job has no %q: give a list such as hosts=4,rank=0,late=2, with any of slow, stall, skew, gpus, late-gpu, stages and heavy", key)
		} else if j.skew, ok = units.Time(value); !ok || j.skew.Abs() > longestSkew {
			return nil, usage.Errorf("skew of a simulated job takes a time of up to an hour, such as 4ms or -4ms, not %q", value)
		}
	}
	if err := j.check(); err != nil {
		return nil, err
	}
	if j.Stages > 1 {
		j.ports = slices.Repeat([]ringjob.Port{ringjob.NewPipeline(j.Job).Port(j.rank)}, j.GPUs)
		return j, nil
	}
	ring := ringjob.New(j.Job)
	for gpu := range j.GPUs {
		j.ports = append(j.ports, ring.Port(j.rank, gpu))
	}
	return j, nil
}

func (j *job) check() error {
	highest := max(j.rank, j.Late, j.Slow, j.Stall)
	switch {
	case j.Hosts < 2 || j.Hosts > mostHosts:
		return usage.Errorf("a simulated job has 2 to %d hosts, not %d", mostHosts, j.Hosts)
	case highest >= j.Hosts:
		return usage.Errorf("a simulated job of %d hosts has the ranks 0 to %d, not %d", j.Hosts, j.Hosts-1, highest)
	case j.GPUs < 1 || j.GPUs > mostGPUs:
		return usage.Errorf("a simulated host has 1 to %d GPUs, not %d", mostGPUs, j.GPUs)
	case j.LateGPU != ringjob.None && j.Late == ringjob.None:
		return usage.Errorf("late-gpu of a simulated job needs the GPU's host too, as in gpus=8,late=2,late-gpu=5")
	case j.LateGPU >= j.GPUs:
		return usage.Errorf("late-gpu=%d of a simulated job needs gpus=%d or more: GPUs count from 0", j.LateGPU, uint(j.LateGPU)+1)
	case j.Stages < 1 || j.Stages > mostStages:
		return usage.Errorf("a simulated job has 1 to %d stages, not %d", mostStages, j.Stages)
	case j.Hosts%j.Stages != 0:
		return usage.Errorf("a simulated job of %d stages needs a multiple of %d hosts, not %d", j.Stages, j.Stages, j.Hosts)
	case j.Stages > 1 && j.Hosts > mostPipelineHosts:
		return usage.Errorf("a simulated pipeline has up to %d hosts, not %d", mostPipelineHosts, j.Hosts)
	case j.Heavy != ringjob.None && j.Stages == 1:
		return usage.Errorf("heavy of a simulated job needs a pipeline, as in stages=4,heavy=3")
	case j.Heavy >= j.Stages:
		return usage.Errorf("a simulated job of %d stages has the stages 0 to %d, not %d", j.Stages, j.Stages-1, j.Heavy)
	}
	return nil
}

// bytes returns what a device has sent and received when the host's clock shows t.
func (j *job) bytes(device int, t uint64) (tx, rx uint64) {
	return j.ports[device%j.GPUs](int64(t) - int64(j.skew))
}
