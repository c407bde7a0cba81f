//go:build linux

package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rdmarec/rdmarec/internal/hostsignal"
	"github.com/rdmarec/rdmarec/internal/testkit/testenv"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

// section returns what a command printed, from a capture of nvidia_gpu_exporter's.
func section(capture, title string) []string {
	_, rest, _ := strings.Cut(capture, "# "+title)
	_, rest, _ = strings.Cut(rest, "####\n")
	rest, _, _ = strings.Cut(rest, "\n####")
	return strings.Split(strings.TrimSpace(rest), "\n")
}

func TestRealOutputOfNvidiaSMI(t *testing.T) {
	dir := testenv.Setting(t, "RDMAREC_GPU_CAPTURES", "nvidia_gpu_exporter's captures")
	for file, want := range map[string]struct {
		address                        string
		clock, degrees, watts, powerUs uint64
	}{
		"geforce-rtx-2080-super__610.57.04.txt": {"0000:0c:00.0", 2070, 38, 98, 15820333506},
		"h100-80gb-hbm3__590.48.01.txt":         {"0000:00:09.0", 1980, 59, 632, 0},
		"h200-mig__590.48.01.txt":               {"0000:83:00.0", 1980, 36, 295, 0},
	} {
		capture, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			t.Fatal(err)
		}
		known := map[string]bool{}
		for _, line := range section(string(capture), "capabilities :: help-query-gpu") {
			addKnownFields(known, line)
		}
		// The capture has asked for every field, so ours are picked from its line.
		table, byName := section(string(capture), "load :: query-gpu"), map[string]string{}
		cells := strings.Split(table[1], ", ")
		for i, heading := range strings.Split(table[0], ", ") {
			byName[strings.Fields(heading)[0]] = cells[i]
		}
		q := newQuery(known)
		var line []string
		for name := range strings.SplitSeq(q.String(), ",") {
			line = append(line, byName[name])
		}
		got, _ := q.parse(strings.Join(line, ", "))
		if diff := cmp.Diff(source.Values{
			hostsignal.GPUClock: want.clock, hostsignal.GPUTemperature: want.degrees, hostsignal.GPUPower: want.watts, hostsignal.GPUThrottled: 0,
			hostsignal.GPUPowerCap: want.powerUs, hostsignal.GPUHeat: 0, hostsignal.GPUHardwareHeat: 0, hostsignal.GPUPowerBrake: 0, hostsignal.GPUSyncBoost: 0,
		}, got.values); diff != "" || got.pciAddress != want.address {
			t.Errorf("%s: at %s: %s", file, got.pciAddress, diff)
		}
	}
}

// oldDriver knows neither the counters nor the reasons' newer name, and fails a query that has those.
const oldDriver = `#!/bin/sh
case $1 in
--help-query-gpu) printf '"clocks.current.sm" or "clocks.sm"\nAbout "power.draw".\n"temperature.gpu"\n"clocks_throttle_reasons.active"\n'; exit ;;
--query-gpu=index,pci.bus_id,clocks.current.sm,temperature.gpu,clocks_throttle_reasons.active) ;;
*) echo 'Field is not a valid field to query.'; exit 2 ;;
esac
echo 'Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error'
echo '1, 00000000:5E:00.0, 1410, [N/A], 0x0000000000000020'
`

// follow runs a script as nvidia-smi, until the test ends.
func follow(t *testing.T, script string, interval time.Duration) (found chan GPU, failed chan error) {
	dir := t.TempDir()
	writeFile(t, dir+"/"+program, []byte(script))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	found, failed = make(chan GPU, 8), make(chan error, 1000)
	n := &NVIDIA{Interval: interval, Now: func() int64 { return time.Now().UnixNano() }, Found: func(g GPU) { found <- g }}
	n.Failed = func(err error, answered bool) { failed <- fmt.Errorf("%w, answered: %t", err, answered) }
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() { n.Run(ctx); close(ended) }()
	t.Cleanup(func() { stop(); <-ended })
	return found, failed
}

func TestAnOldDriverIsAskedOnlyWhatItKnows(t *testing.T) {
	found, _ := follow(t, oldDriver+"sleep 1000", time.Hour)
	g := <-found
	first, second := source.Values{}, source.Values{}
	_, _ = g.Read(first)
	if diff := cmp.Diff(source.Values{hostsignal.GPUClock: 1410, hostsignal.GPUThrottled: 1}, first); diff != "" || g.Index != 1 {
		t.Errorf("GPU %d: %s", g.Index, diff)
	}
	if _, err := g.Read(second); err != nil || len(second) > 0 {
		t.Errorf("without a new line, a read gave %v, %v", second, err)
	}
}

func TestAChildThatHangsIsReportedAndItsGPUsFail(t *testing.T) {
	found, failed := follow(t, oldDriver+"sleep 1000", 10*time.Millisecond)
	g := <-found
	_, _ = g.Read(source.Values{})
	if err := <-failed; !errors.Is(err, errSilent) {
		t.Errorf("got %v", err)
	}
	time.Sleep(silentIntervals * 10 * time.Millisecond)
	if _, err := g.Read(source.Values{}); !errors.Is(err, errSilent) {
		t.Errorf("a read gave %v", err)
	}
}

func TestAChildThatDiesIsStartedAgain(t *testing.T) {
	found, failed := follow(t, oldDriver+"kill -9 $$", 10*time.Millisecond)
	for deaths := 0; deaths < 2; {
		if err := <-failed; strings.Contains(err.Error(), "killed") {
			deaths++
		}
	}
	if len(found) != 1 {
		t.Errorf("one GPU was found %d times", len(found))
	}
}

func TestAHostWithoutADriver(t *testing.T) {
	_, failed := follow(t, "#!/bin/sh\necho 'NVIDIA-SMI has failed'; exit 9", time.Hour)
	if got, want := (<-failed).Error(), `nvidia-smi has ended (exit status 9) after "NVIDIA-SMI has failed", answered: false`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzNvidiaLine(f *testing.F) {
	f.Add("0, 00000000:0C:00.0, 765 MHz, [N/A], 39.17, 0x0000000000000004")
	q := query(nvidiaFields[:4])
	f.Fuzz(func(t *testing.T, line string) {
		if sample, ok := q.parse(line); ok && (!busID.MatchString(sample.pciAddress) || sample.values[hostsignal.GPUThrottled] > 1) {
			t.Errorf("%q gave %+v", line, sample)
		}
	})
}
