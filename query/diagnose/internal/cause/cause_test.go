package cause

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/testkit/capturetest"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

var (
	epoch = time.Unix(1_800_000_000, 0)
	hosts = []string{"a", "b", "c", "d"}
)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * 1e9)) }

// usual is what every host does, unless a line of a test says otherwise.
const usual = `* job.processes 3; * job.stopped 0; * job.cpu_time 0.5; * job.cpu_wait 0.02; * job.io_wait 0.01
	* cgroup.cpu_throttled 0; * cgroup.memory_pressure 0`

// record writes a minute of four hosts. The lines, which ; also parts, are:
//
//	HOST [DEVICE/]COUNTER LEVEL [FROM TO]   a gauge's value, or the share of the time that a counter counts
//	HOST EVENT STATUS AT
func record(t *testing.T, lines string) *query.Capture {
	dir := t.TempDir()
	for _, host := range hosts {
		r := capturetest.Recording{Recording: schema.Recording{Host: host}, Streams: []schema.Stream{{Device: "host", IntervalNs: 1e8}}}
		levels := map[string][]float64{}
		for _, line := range strings.FieldsFunc(lines, func(r rune) bool { return r == '\n' || r == ';' }) {
			var who, name string
			level, from, to := 0.0, 0.0, 61.0
			switch _, _ = fmt.Sscan(line, &who, &name, &level, &from, &to); {
			case who != host && who != "*":
			case !strings.Contains(name, "."):
				r.Events = append(r.Events, schema.Event{TimeNs: at(from).UnixNano(), Kind: schema.EventKind(name), Status: int(level)})
			default:
				if levels[name] == nil {
					levels[name] = make([]float64, 610)
				}
				for i := math.Round(10 * from); i < math.Round(10*to); i++ {
					levels[name][int(i)] = level
				}
			}
		}
		for name, byTenth := range levels {
			r.Series = append(r.Series, sampled(name, byTenth[:601]))
		}
		capturetest.Write(t, dir, r)
	}
	c, err := query.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func sampled(name string, byTenth []float64) (s capturetest.Series) {
	device, counter, isGPU := strings.Cut(name, "/")
	if !isGPU {
		device, counter = hostsignal.Device, name
	}
	s.Series, _ = hostsignal.Describe(device, counter)
	total := 0.0
	for i, level := range byTenth {
		value := total
		if total += level * 1e5; s.Kind == schema.Gauge {
			value = level
		}
		s.Samples = append(s.Samples, capturetest.Sample{TimeNs: epoch.UnixNano() + int64(i)*1e8, Value: uint64(value)})
	}
	return s
}

// The job runs well for 20 s. Then it loses 10 s in the next 40, stalls for 2 s, or hangs.
var (
	before = []Span{{at(0), at(20)}}
	late   = Question{During: []Span{{at(20), at(60)}}, Delay: 10 * time.Second, Usual: before, Step: time.Second}
	stall  = Question{During: []Span{{at(20), at(22)}}, Delay: 2 * time.Second, Usual: before, Step: time.Second}
	hang   = Question{During: []Span{{at(20), at(60)}}, Delay: 40 * time.Second, Usual: before, Step: time.Second, Hang: true}
)

const cappedGPUs = `* gpu0/gpu.clock 1800; * gpu0/gpu.throttled 1; * gpu0/gpu.throttled_by.power_cap 0.9
	* gpu1/gpu.clock 1800; * gpu1/gpu.throttled 1; * gpu1/gpu.throttled_by.power_cap 0.9; * gpu1/gpu.throttled_by.heat 0;`

func TestCauses(t *testing.T) {
	for name, c := range map[string]struct {
		q           Question
		lines, want string
	}{
		"all are alike":                  {late, "", ""},
		"a busy neighbour":               {late, "b job.cpu_wait 0.27 20 60", "b cpu-wait"},
		"too little":                     {late, "b job.cpu_wait 0.1 20 60", ""},
		"all have neighbours":            {late, "* job.cpu_wait 0.3 20 60; b job.cpu_wait 0.44 20 60", ""},
		"so has a host that is not late": {late, "b job.cpu_wait 0.27 20 60; d job.cpu_wait 0.27 20 60", ""},
		"it did no harm before":          {late, "b job.cpu_wait 0.27", ""},
		"at another time":                {stall, "b job.cpu_wait 1 30 40", ""},
		"more work also waits more":      {late, "b job.cpu_wait 0.27 20 60; b job.cpu_time 0.75 20 60", ""},
		"a quota makes threads wait too": {late, "b job.cpu_wait 0.3 20 60; b cgroup.cpu_throttled 0.25 20 60", "b cpu-quota"},
		"slow storage":                   {late, "b job.io_wait 0.26 20 60", "b io-wait"},
		"thrashing":                      {late, "b job.io_wait 0.26 20 60; b cgroup.memory_pressure 0.25 20 60", "b memory"},
		"two hosts with two troubles":    {late, "b job.io_wait 0.26 20 60; c job.cpu_wait 0.27 20 60", "/b io-wait"},
		"two samples are no evidence":    {Question{During: late.During, Delay: 300 * time.Millisecond}, "* job.io_wait 0; b job.io_wait 1 30 30.2", ""},

		"stopped for a while":         {stall, "b job.stopped 1 20.1 22", "b stopped"},
		"stopped for good":            {hang, "b job.stopped 8 20.5 61; c job.io_wait 1 20 61", "b stopped"},
		"all were suspended":          {stall, "* job.stopped 1 20 22", ""},
		"a debugger after a deadlock": {hang, "b job.stopped 1 50 61", ""},
		"a helper is always stopped":  {hang, "b job.stopped 1", ""},
		"a deadlock that spins":       {hang, "b job.cpu_wait 0.8 20 61; b cgroup.cpu_throttled 0.8 20 61", ""},
		"a mount that hangs":          {hang, "b job.io_wait 1 20 61", "b io-wait"},

		"killed, and the others wait":        {hang, "b command-exited 137 20.3", "b exited"},
		"killed, and the others die at once": {hang, "a command-exited 1 20.29; b command-exited 137 20.3; c command-exited 143 20.31", "b exited"},
		"it fails, and the others abort":     {hang, "b command-exited 1 20.3; c command-exited 134 21; d command-exited 137 23", "b exited"},
		"its launcher is the last to end":    {hang, "* job.processes 2 20.9 61; b job.processes 2 20.3 61; * command-exited 1 22", "b exited"},
		"it has run out of data":             {hang, "b command-exited 0 20.5", "b exited"},
		"all are cancelled":                  {hang, "* command-exited 137 20.5", ""},
		"all are cancelled, one by one":      {hang, "b command-exited 130 20.5; * command-exited 130 22", ""},
		"all finish":                         {hang, "b command-exited 0 20.5; * command-exited 0 21.5", ""},
		"a time-out ends a deadlock":         {hang, "b command-exited 134 50", ""},
		"a helper fails in a deadlock":       {hang, "b job.processes 4 19 20.5; b process-failed 1 20.5", ""},
		"workers end with an epoch":          {hang, "b job.processes 9 5 20.2", ""},

		"all GPUs are capped":     {late, cappedGPUs, ""},
		"a hot GPU":               {late, cappedGPUs + "b gpu1/gpu.clock 1350 20 61; b gpu1/gpu.throttled_by.heat 1 20 61", "b gpu-throttled"},
		"a GPU that is too quick": {late, cappedGPUs + "b gpu1/gpu.clock 1750 20 61; b gpu1/gpu.throttled_by.heat 1 20 61", ""},
		"a GPU that idles":        {late, cappedGPUs + "b gpu1/gpu.clock 345 20 61; b gpu1/gpu.throttled 0 20 61", ""},
	} {
		t.Run(name, func(t *testing.T) {
			// One answer holds whether all are suspects or b alone, unless the test gives two.
			ofAll, ofB, differs := strings.Cut(c.want, "/")
			if !differs {
				ofB = ofAll
			}
			capture := record(t, usual+";"+c.lines)
			for suspects, want := range map[string]string{"a b c d": ofAll, "b": ofB, "a": ""} {
				q := c.q
				q.Suspects, q.Peers = strings.Fields(suspects), hosts
				a, err := Find(t.Context(), capture, capture.Recordings(), query.Selection{}, q)
				if got := strings.TrimSpace(a.Host + " " + string(a.Kind)); err != nil || got != want {
					t.Errorf("of %s: got %q, %v, want %q: %+v", suspects, got, err, want, a)
				}
			}
		})
	}
}

func askAboutB(t *testing.T, q Question, lines string) Answer {
	q.Suspects, q.Peers = []string{"b"}, hosts
	capture := record(t, lines)
	a, err := Find(t.Context(), capture, capture.Recordings(), query.Selection{}, q)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestFigures(t *testing.T) {
	// The stall's 2 s are looked at with a read more on each side.
	a := askAboutB(t, stall, usual+"; b job.cpu_wait 0.9 20 22")
	const ms = time.Millisecond
	if a.Over != 2200*ms || a.Own.Round(ms) != 1800*ms+4*ms || a.Peers.Round(ms) != 44*ms || a.Counter != hostsignal.CPUWait {
		t.Errorf("got %+v", a)
	}
	a = askAboutB(t, hang, usual+"; b job.processes 2 20.3 61; b process-failed 137 20.3; c command-exited 1 21.3")
	if a.Exit == nil || a.Exit.Status != 137 || a.Exit.Lead.Round(ms) != time.Second {
		t.Errorf("got %+v", a.Exit)
	}
}

func TestAClockThatIsOff(t *testing.T) {
	stall, hang := stall, hang
	stall.Ahead = map[string]time.Duration{"b": 5 * time.Second}
	hang.Ahead = stall.Ahead
	if a := askAboutB(t, stall, usual+"; b job.stopped 1 25 27"); a.Kind != Stopped {
		t.Errorf("got %+v", a)
	}
	if a := askAboutB(t, hang, usual+"; b command-exited 1 25.3; c command-exited 1 21"); a.Kind != Exited {
		t.Errorf("got %+v", a)
	}
}

func TestWhatWasLookedAt(t *testing.T) {
	a := askAboutB(t, late, usual+"; b job.cpu_wait 0.1")
	if !slices.Equal(a.Alike, []Kind{Stopped, CPUQuota, Memory, IOWait}) || !slices.Equal(a.TooSmall, []Kind{CPUWait}) {
		t.Errorf("got %+v", a)
	}
	// Nothing is called alike that only one host has recorded.
	if a = askAboutB(t, late, "* host.cpu_pressure 0.01; b job.io_wait 1"); !slices.Equal(a.Alike, []Kind{CPUWait}) || a.Kind != "" {
		t.Errorf("got %+v", a)
	}
	if a = askAboutB(t, late, "* host.io_pressure 0.01; b host.io_pressure 0.3 20 60"); a.Kind != IOWait {
		t.Errorf("without a command: got %+v", a)
	}
}
