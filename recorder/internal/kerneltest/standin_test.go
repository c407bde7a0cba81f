//go:build kernel && linux

package kerneltest

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/schema"
)

// The tests of this file run on a stand-in for mlx5, which .ci/guest/README.md describes.
// Their guest has its own clock, so a crowded host does not slow its reads.
const (
	standInParameters = "/sys/module/standin/parameters/"
	firstStandIn      = "/sys/class/infiniband/standin0/standin/"

	txBytesPerNs, rxBytesPerNs = 20, 8
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text+"\n"), 0); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// addStandIns adds standin0, standin1... of those kinds, until the test ends.
func addStandIns(t *testing.T, kinds string) {
	writeFile(t, standInParameters+"latency_us", "50")
	writeFile(t, standInParameters+"devices", kinds)
	t.Cleanup(func() { writeFile(t, standInParameters+"devices", "") })
}

// expectFormulas checks that each of a stand-in's values, from a time on, was
// true at some moment of its read.
func (c *capture) expectFormulas(device string, fromNs int64, counters int) {
	c.Helper()
	zero := numberAfter(c.T, "zero_ns", readFile(c.T, "/sys/class/infiniband/"+device+"/standin/counts"))
	// The slack is for rounding, and for the recorder's one reading of the wall clock.
	c.expect(fmt.Sprintf(`SELECT count(DISTINCT counter), count(*) FILTER (abs(value / per_ns - (time_ns - %d)) > read_ns + 100000)
		FROM s JOIN (VALUES ('tx_bytes', %d), ('rx_bytes', %d), ('tx_packets', %[2]d / 4096), ('rx_packets', %[3]d / 4096),
			('port_xmit_wait', 0.001), ('rx_write_requests', 0.0001)) f(counter, per_ns) USING (counter)
		WHERE device = '%[4]s/1' AND time_ns >= %d AND (value > 0 OR counter != 'port_xmit_wait')`, zero, txBytesPerNs, rxBytesPerNs, device, fromNs),
		fmt.Sprint(counters, ",0"))
}

// expectTrueRates checks the extremes of a stand-in's rates, whose truth is constant.
func (c *capture) expectTrueRates(flags string) {
	c.Helper()
	want := map[string]float64{"tx_bytes": txBytesPerNs * 1e9, "rx_bytes": rxBytesPerNs * 1e9}
	for _, rates := range c.ask("query", "--counter tx_bytes --counter rx_bytes "+flags) {
		expectNear(c.T, "the mean of "+rates.Counter, float64(rates.Delta)/rates.Seconds, want[rates.Counter], 0.02)
		expectNear(c.T, "the min of "+rates.Counter, rates.Min, want[rates.Counter], 0.25)
		expectNear(c.T, "the max of "+rates.Counter, rates.Max, want[rates.Counter], 0.25)
	}
}

func TestStandInMatchesItsFormulas(t *testing.T) {
	addStandIns(t, "ib roce smi")
	c := record(t, nobody, "--duration 2s")
	c.expectFormulas("standin0", 0, 6)
	c.expectFormulas("standin1", 0, 5)
	c.expectTrueRates("--device standin*")
	// The sub-device is left out, and only InfiniBand's port_xmit_wait keeps up with the bytes.
	c.expect(`SELECT device, counter, mode(gap) // 1000000 FROM (
		SELECT *, tick_ns - lag(tick_ns) OVER (PARTITION BY device, counter ORDER BY tick_ns) AS gap FROM s
		WHERE counter IN ('tx_bytes', 'port_xmit_wait', 'out_of_buffer', 'eth.rx_prio3_pause')) GROUP BY ALL ORDER BY ALL`,
		"standin0/1,out_of_buffer,10\nstandin0/1,port_xmit_wait,1\nstandin0/1,tx_bytes,1\n"+
			"standin1/1,eth.rx_prio3_pause,100\nstandin1/1,out_of_buffer,10\nstandin1/1,port_xmit_wait,10\nstandin1/1,tx_bytes,1")
}

func TestStandInSubDeviceAndOptionalBytes(t *testing.T) {
	addStandIns(t, "smi")
	c := record(t, root, "--device standin0 --enable rdma_tx_bytes --counter rdma_tx_bytes --duration 300ms")
	rates := c.ask("query", "--counter rdma_tx_bytes")[0]
	expectNear(t, "the rate of rdma_tx_bytes", float64(rates.Delta)/rates.Seconds, txBytesPerNs*1e9, 0.05)
}

// runJob makes a job's commands on standin0 for a second. It returns the share of
// them that had to wait, and the share of the time for which others held the queue.
func runJob(t *testing.T) (waited, busy float64) {
	const commands = 50
	before := readFile(t, firstStandIn+"counts")
	for i := range commands {
		// An uneven pace keeps them off the recorder's grid.
		time.Sleep(15*time.Millisecond + time.Duration(i)*197*time.Microsecond)
		if readFile(t, firstStandIn+"job") != "0\n" {
			waited += 1.0 / commands
		}
	}
	after := readFile(t, firstStandIn+"counts")
	rise := func(name string) float64 { return float64(numberAfter(t, name, after) - numberAfter(t, name, before)) }
	busy = rise("busy_ns") / rise("time_ns")
	t.Logf("the recorder held the queue for %.0f%% of the time, and %.0f%% of the job's commands waited", 100*busy, 100*waited)
	return waited, busy
}

func TestStandInSlowsDown(t *testing.T) {
	addStandIns(t, "ib")
	c := start(t, nobody, "", "standin0")
	raised := time.Now().UnixNano()
	writeFile(t, standInParameters+"latency_us", "1000")
	runJob(t)
	runJob(t)
	if waited, busy := runJob(t); busy < 0.1 || busy > 0.55 || waited > 0.65 {
		t.Error("after two seconds, it should hold the queue for up to half the time")
	}
	c.stop()
	t.Log(&c.stderr)

	m := c.metadata()
	if !slices.ContainsFunc(m.Events, func(e schema.Event) bool {
		return e.Kind == schema.PaceChanged && e.Device == "standin0/1" && e.TimeNs > raised
	}) {
		t.Errorf("no event tells of it: %+v", m.Events)
	}
	c.expectFormulas("standin0", 0, 6)
	c.expectTrueRates("--device standin0")
}

func TestStandInThatIsDownIsReadOnceASecond(t *testing.T) {
	addStandIns(t, "ib")
	writeFile(t, firstStandIn+"link", "down")
	c := start(t, nobody, "", "standin0")
	time.Sleep(2 * time.Second)
	up := time.Now()
	writeFile(t, firstStandIn+"link", "up")
	running := time.Now()
	time.Sleep(3 * time.Second)
	c.stop()

	// Only a stream's first read is off the grid.
	c.expect(fmt.Sprintf(`SELECT max(off_grid) <= 1, min(reads) >= 2 FROM (SELECT count(*) FILTER (tick_ns %% 1000000000 != 0) AS off_grid, count(*) AS reads
		FROM s WHERE device = 'standin0/1' AND tick_ns < %d GROUP BY counter)`, up.UnixNano()), "true,true")
	c.expect("SELECT count(*) FILTER (tick_ns % 1000000000 != 0) > 500 FROM s WHERE device = 'standin0/1' AND counter = 'tx_bytes'", "true")
	c.expectFormulas("standin0", running.Add(time.Second).UnixNano(), 6)
}
