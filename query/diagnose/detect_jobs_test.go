package diagnose

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/rdmarec/rdmarec/internal/ringjob"
	"github.com/rdmarec/rdmarec/query"
)

// idleHosts returns a model with no traffic, whose hosts have one port each.
func idleHosts(hosts int) *model {
	m := &model{binMs: 1}
	for host := range hosts {
		m.addPort(host, "mlx5_0/1")
	}
	return m
}

// place adds the traffic of a job to some hosts, so many milliseconds later.
func (m *model) place(job model, delayMs int, hosts ...int) *model {
	job.hosts = len(hosts)
	for lane, bins := range job.run().flows {
		own := &m.flows[2*hosts[lane/2]+lane%2]
		*own = append(*own, make([]float64, max(delayMs+len(bins)-len(*own), 0))...)
		for i, bytes := range bins {
			(*own)[delayMs+i] += bytes
		}
	}
	return m
}

func checkJobs(t *testing.T, l *Loop, want ...string) {
	t.Helper()
	var got []string
	for _, j := range l.Jobs {
		names := ""
		for _, h := range j.Hosts {
			names += h.Name[len("node"):]
		}
		got = append(got, fmt.Sprintf("%d steps on %s", len(j.Steps), names))
	}
	if !slices.Equal(got, want) {
		t.Errorf("found the jobs %q, want %q", got, want)
	}
}

func TestEveryJobIsFound(t *testing.T) {
	other := model{seed: 1, computeMs: 170, bursts: []burst{{1, 6e8}}, steps: 30, extraMs: lateBy(0, 50)}
	t.Run("one after another", func(t *testing.T) {
		l := idleHosts(4).place(model{}, 0, 0, 1, 2, 3).place(other, 8000, 0, 1, 2, 3).find()
		checkJobs(t, l, "40 steps on 0123", "30 steps on 0123")
		checkVerdict(t, l, "late-host[node0]")
	})
	t.Run("side by side", func(t *testing.T) {
		l := idleHosts(6).place(model{}, 0, 0, 2, 4).place(other, 1000, 1, 3, 5).find()
		checkJobs(t, l, "40 steps on 024", "30 steps on 135")
		checkVerdict(t, l, "late-host[node1]")
	})
	t.Run("twins side by side", func(t *testing.T) {
		l := idleHosts(6).place(model{}, 0, 0, 1, 2).place(model{seed: 9}, 55, 3, 4, 5).find()
		checkJobs(t, l, "40 steps on 012", "40 steps on 345")
		checkVerdict(t, l)
	})
	t.Run("the same program with other hosts", func(t *testing.T) {
		l := idleHosts(5).place(model{}, 0, 0, 1, 2).place(model{seed: 9}, 8000, 0, 3, 4).find()
		checkJobs(t, l, "40 steps on 012", "40 steps on 034")
		checkVerdict(t, l)
	})
	t.Run("the same program much later", func(t *testing.T) {
		l := idleHosts(3).place(model{}, 0, 0, 1, 2).place(model{seed: 9}, 90_000, 0, 1, 2).find()
		checkJobs(t, l, "40 steps on 012", "40 steps on 012")
		checkVerdict(t, l)
	})
	t.Run("other traffic between two steps", func(t *testing.T) {
		evaluation := model{steps: 1, bursts: []burst{{0.5, 2.3e10}}}
		l := idleHosts(3).place(model{}, 0, 0, 1, 2).place(evaluation, 5350, 0, 1, 2).place(model{seed: 9}, 5900, 0, 1, 2).find()
		checkJobs(t, l, "80 steps on 012")
		checkVerdict(t, l)
	})
}

func TestUnusedPort(t *testing.T) {
	m := model{rails: 2}.run()
	clear(m.flows[2*5])
	clear(m.flows[2*5+1])
	l := m.find()
	checkVerdict(t, l, "unused-port[node2]")
	if ports := l.Findings[0].Ports; !slices.Equal(ports, []Port{{"node2", "mlx5_1/1"}}) {
		t.Errorf("got %v", ports)
	}
}

// send has one host send to another.
func (m *model) send(from, to int, startMs, ms, bytes float64) {
	m.move(from, 0, startMs, ms, bytes)
	m.move(to, 1, startMs, ms, bytes)
}

func TestPairwiseTestGetsAVerdict(t *testing.T) {
	for _, pauseMs := range []float64{0, 30, 700} {
		for slow, want := range map[int][]string{-1: nil, 2: {"slow-link[node2]"}} {
			m, now := idleHosts(4), 100.0
			for from := range 4 {
				for to := range 4 {
					if ms := 40 + lateBy(slow, 40)(from, 0, 0); from != to {
						m.send(from, to, now, ms, 40*fullRate)
						now += ms + pauseMs
					}
				}
			}
			m.move(0, 0, now+100, 1, 0)
			l := m.find()
			checkVerdict(t, l, want...)
			if len(l.Findings) == 1 && !slices.Equal(l.Findings[0].Job.Links, []Link{{Port{"node2", "mlx5_0/1"}, true, false}}) {
				t.Errorf("the links are %v", l.Findings[0].Job.Links)
			}
		}
	}
}

func TestTrafficThatNeverPauses(t *testing.T) {
	ring := func(rate func(host int) float64, stopMs, goMs float64) *Loop {
		m := idleHosts(4)
		for host := range 4 {
			m.ports[host].Lossy = true
			m.send(host, (host+1)%4, 100, stopMs-100, (stopMs-100)*rate(host))
			if goMs < 8000 {
				m.send(host, (host+1)%4, goMs, 8000-goMs, (8000-goMs)*rate(host))
			}
		}
		m.move(0, 0, 8100, 1, 0)
		return m.find()
	}
	full := func(int) float64 { return fullRate }
	checkVerdict(t, ring(full, 8000, 8000))
	checkVerdict(t, ring(func(host int) float64 { return fullRate - lateBy(2, fullRate/2)(host, 0, 0) }, 8000, 8000), "slow-link[node2]")
	checkVerdict(t, ring(full, 3000, 4500), "stall[]")
}

func TestTooFewStepsGetNoVerdict(t *testing.T) {
	l := model{steps: 4, extraMs: lateBy(1, 40)}.run().find()
	checkVerdict(t, l, "no-verdict[node0 node1 node2 node3]")
	if l.Alike() {
		t.Error("the hosts are called alike")
	}
}

func TestStallAndHangWithoutSteps(t *testing.T) {
	// No two collectives move the same bytes.
	irregular := func(extraMs float64) *Loop {
		m := model{steps: 60, extraMs: lateBy(2, extraMs, 30), tailMs: 5000}
		m.size = func(step int) float64 { return 0.1 + 2*math.Mod(float64(step*step)*0.377, 1) }
		return m.run().find()
	}
	for extraMs, want := range map[float64]string{1500: "stall[node2]", math.Inf(1): "hang[node2]"} {
		if l := irregular(extraMs); len(l.Steps) > 0 || !slices.Contains(verdict(l), want) {
			t.Errorf("found %d steps and %v, want %s", len(l.Steps), verdict(l), want)
		}
	}
}

// simulatedPipeline records the simulator's pipeline.
func simulatedPipeline(job ringjob.Job, seconds int) *Loop {
	m, p := idleHosts(job.Hosts), ringjob.NewPipeline(job)
	for host := range job.Hosts {
		port := p.Port(host)
		for ms := range int64(1000 * seconds) {
			sent, received := port(epoch.UnixNano() + ms*1e6)
			sentThen, receivedThen := port(epoch.UnixNano() + (ms+1)*1e6)
			m.flows[2*host] = append(m.flows[2*host], float64(sentThen-sent))
			m.flows[2*host+1] = append(m.flows[2*host+1], float64(receivedThen-received))
		}
	}
	return m.find()
}

func TestPipelines(t *testing.T) {
	const none = ringjob.None
	for _, c := range []struct {
		hosts, stages, late, heavy int
		want                       []string
	}{
		{8, 4, none, none, nil},
		{4, 4, none, none, nil},
		{4, 2, none, none, nil},
		{8, 4, 0, none, []string{"late-host[node0]"}},
		{8, 4, 3, none, []string{"late-host[node3]"}},
		{8, 4, 7, none, []string{"late-host[node7]"}},
		{8, 4, none, 3, []string{"slow-stage[node6 node7]"}},
		{8, 4, none, 1, []string{"slow-stage[node2 node3]"}},
		{8, 4, none, 0, []string{"slow-stage[node0 node1]"}},
		{6, 3, none, none, nil},
		{6, 3, none, 1, []string{"slow-stage[node2 node3]"}},
		{4, 4, 2, none, []string{"slow-stage[node2]"}},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			l := simulatedPipeline(ringjob.Job{Hosts: c.hosts, Stages: c.stages, Late: c.late, Heavy: c.heavy, Slow: none, Stall: none, LateGPU: none}, 12)
			checkVerdict(t, l, c.want...)
			if len(l.Jobs) != 1 || !l.Jobs[0].Pipeline || l.Jobs[0].Roles != c.stages {
				t.Errorf("the first of %d jobs has %d roles", len(l.Jobs), l.Jobs[0].Roles)
			}
		})
	}
}

func TestTwoStagesOnTwoHostsGetNoVerdict(t *testing.T) {
	const none = ringjob.None
	l := simulatedPipeline(ringjob.Job{Hosts: 2, Stages: 2, Late: 1, Heavy: none, Slow: none, Stall: none, LateGPU: none}, 12)
	checkVerdict(t, l, "no-verdict[node0 node1]")
}

// The middle of this job's step looks as much like the filling of the pipeline as its start does.
func TestTwoInterleavedStages(t *testing.T) {
	c, err := query.Open(t.Context(), "testdata/two-stages")
	if err != nil {
		t.Fatal(err)
	}
	m, err := modelOf(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	l := m.findWithin(0)
	checkVerdict(t, l, "late-host[node2]")
	// By the job's own clock a step took 290 ms, and 227 ms in a run without the fault.
	const want = 1 - 227.0/290
	if len(l.Findings) > 0 && math.Abs(l.Findings[0].Cost-want) > 0.03 {
		t.Errorf("the cost is %.3f, want %.3f", l.Findings[0].Cost, want)
	}
}
