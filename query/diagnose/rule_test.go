package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/internal/testkit/fleettest"
	"github.com/rdmarec/rdmarec/internal/usage"
	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/query/diagnose"
)

// loopingRun has 12 steps, each of which ends with 20 ms at 160 Gb/s on a host's first port. The second is a spare.
func loopingRun(t *testing.T, hosts int, step time.Duration, errorsPerSecond float64) diagnose.Run {
	dir := fleettest.Fleet{Hosts: hosts, Ports: 2, Interval: 2 * time.Millisecond, Length: 12 * step, NIC: func(host, port int, n *fleettest.NIC) {
		n.Tx, n.Corrected = fleettest.Steady(errorsPerSecond), fleettest.Steady(1000)
		if port == 0 {
			n.Tx = func(at time.Duration) float64 {
				if at%step >= step-20*time.Millisecond {
					return 160 * fleettest.Gbps
				}
				return 0
			}
		}
		if n.Rx = n.Tx; host == 1 && port == 0 {
			n.Errors = fleettest.Steady(errorsPerSecond)
		}
	}}.Write(t)
	fleettest.Mark(t, dir, "train", 2*step)
	return diagnose.Run{Capture: openCapture(t, dir)}
}

func outcomeOf(t *testing.T, c *diagnose.Comparison, text string) string {
	rule, err := diagnose.ParseRule(text)
	if err != nil {
		return err.Error()
	}
	j, err := c.Judge(t.Context(), rule)
	switch {
	case err != nil:
		return err.Error()
	case j.Failed > 0:
		return "FAIL"
	}
	return "PASS"
}

func TestRules(t *testing.T) {
	// The step goes from 100 to 110 ms, so the mean falls from 32 to 29.1 Gb/s. One port counts 33 errors in 1.32 s.
	before, slower, wider := loopingRun(t, 2, 100*time.Millisecond, 0), loopingRun(t, 2, 110*time.Millisecond, 25), loopingRun(t, 3, 100*time.Millisecond, 0)
	short := slower
	short.Selection.To = fleettest.Epoch.Add(150 * time.Millisecond)
	for _, c := range []struct {
		after diagnose.Run
		shape query.Shape
		want  map[string][]string
	}{
		{after: slower, want: map[string][]string{
			"FAIL": {
				"step>+5%", " Step time > 5 % ", "'step>+5%'", "step.p50≥+10%", "step.p99>+.5%", "step.median>109ms", "step>+9 ms", "duration>1.3 sec", "duration<1min", "duration<1d", "tx_bytes>4.7gb",
				"tx_bytes.mean<-9%", "tx_bytes.mean<−9%", "tx_bytes<30Gb/s", "?x_bytes.AVG<3.7 GB/s", "tx_bytes.p99<161gbps", "tx_bytes>4.7GB", "tx_bytes>4.4GiB",
				"errors>0", "ERRORS>32", "errors>+100%", "symbol_error>=33", "tx_paused_ns>1.3ms", "rx_ecn_marks.mean>0.9k/s",
			},
			"PASS": {
				"step>+10%", "duration>+10%", "step<-1%", "step>111ms", "tx_bytes.mean<-10%", "tx_bytes.mean<29Gb/s", "tx_bytes.p99<159Gbit/s", "tx_bytes.delta>+1%",
				"tx_bytes>4.5GiB", "errors>33", "tx_paused_ns>1.4ms",
			},
			"in quotes":          {"step", "", "errors=0"},
			"by itself":          {"step>+5%,errors>0"},
			"want a figure":      {">5%", "step>", "step=>5%"},
			"is no limit":        {"step>+2,5%", "step>+-5%", "errors>1 0", "errors>NaN", "errors>1e99", "tx_bytes>5m"},
			"needs its sign":     {"tx_bytes.mean<10%", "tx_paused_ns.mean>5%", "step<5%"},
			"with its statistic": {"tx_bytes<-10%"},
			"a time needs":       {"step>5", "duration>3GB"},
			"has a .mean":        {"tx_bytes.p50<-1%"},
			"is a rate":          {"tx_bytes.mean<3GB"},
			"bits or bytes":      {"tx_bytes.p99>300G"},
			"not count bytes":    {"rx_ecn_marks>1GB"},
			"mean tx_bytes":      {"tx_byte.mean<-10%"},
		}},
		{after: slower, shape: query.Shape{ByPhase: true}, want: map[string][]string{"FAIL": {"duration>1.09s", "step>+5%"}, "PASS": {"duration>1.11s", "errors>30"}}},
		{after: wider, want: map[string][]string{
			"PASS": {"tx_bytes.mean>+1%", "tx_bytes.p99>161Gb/s", "errors>0", "errors>+5%", "step>+1%"}, "FAIL": {"tx_bytes.mean<33Gb/s"},
		}},
		{after: short, want: map[string][]string{"shows no steps": {"step>+5%", "step>1s"}}},
		{after: short, shape: query.Shape{ByPhase: true}, want: map[string][]string{`no phase "train"`: {"duration>+5%"}}},
	} {
		compared, err := diagnose.Compare(t.Context(), before, c.after, c.shape)
		if err != nil {
			t.Fatal(err)
		}
		for want, rules := range c.want {
			for _, rule := range rules {
				if got := outcomeOf(t, compared, rule); !strings.Contains(got, want) {
					t.Errorf("%q gives %q, want %q", rule, got, want)
				}
			}
		}
	}
}

func FuzzParseRule(f *testing.F) {
	for _, seed := range []string{"duration>+5%", "step >= 1m30s", "tx_bytes.mean<-10%", "net.?x_bytes.p99<300 Gb/s", "errors>0", "x[1-3]>1.5e3KiB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := diagnose.ParseRule(text)
		if err != nil {
			if !usage.Is(err) {
				t.Fatalf("%v is no error of usage", err)
			}
			return
		}
		if again, err := diagnose.ParseRule(rule.String()); err != nil || again != rule {
			t.Fatalf("%q reads back as %+v, %v", rule, again, err)
		}
	})
}
