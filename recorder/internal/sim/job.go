package sim

import (
	"strconv"
	"strings"
	"time"

	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/internal/usage"
)

const mostHosts, longestSkew = 4096, time.Hour

// A job is this host's part in a simulated ring.
type job struct {
	*ringjob.Ring
	rank int
	// skew is how far this host's clock is ahead.
	skew time.Duration
}

// parseJob reads a list such as "hosts=4,rank=0,late=2".
func parseJob(list string) (*job, error) {
	j, ring := &job{}, ringjob.Job{Hosts: 4, Late: ringjob.None, Slow: ringjob.None, Stall: ringjob.None}
	numbers := map[string]*int{"hosts": &ring.Hosts, "rank": &j.rank, "late": &ring.Late, "slow": &ring.Slow, "stall": &ring.Stall}
	for setting := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(setting, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		var err error
		if number := numbers[key]; number != nil {
			if *number, err = strconv.Atoi(value); err != nil || *number < 0 {
				return nil, usage.Errorf("%s of a simulated job takes a whole number from 0 up, not %q", key, value)
			}
		} else if key != "skew" {
			return nil, usage.Errorf("a simulated job has no %q: give a list such as hosts=4,rank=0,late=2,slow=1,stall=3,skew=4ms", key)
		} else if j.skew, err = time.ParseDuration(value); err != nil || j.skew.Abs() > longestSkew {
			return nil, usage.Errorf("skew of a simulated job takes a time of up to an hour, such as 4ms or -4ms, not %q", value)
		}
	}
	if ring.Hosts < 2 || ring.Hosts > mostHosts {
		return nil, usage.Errorf("a simulated job has 2 to %d hosts, not %d", mostHosts, ring.Hosts)
	}
	if highest := max(j.rank, ring.Late, ring.Slow, ring.Stall); highest >= ring.Hosts {
		return nil, usage.Errorf("a simulated job of %d hosts has the ranks 0 to %d, not %d", ring.Hosts, ring.Hosts-1, highest)
	}
	j.Ring = ringjob.New(ring)
	return j, nil
}

// bytes returns what the host has sent and received when its clock shows t.
func (j *job) bytes(t uint64) (tx, rx uint64) {
	trueNs := int64(t) - int64(j.skew)
	return j.Sent(j.rank, trueNs), j.Received(j.rank, trueNs)
}
