package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rdmarec/rdmarec/recorder/internal/clock"
	"github.com/rdmarec/rdmarec/recorder/internal/source"
)

func TestJobFollowsItsDescription(t *testing.T) {
	const start, length = uint64(1_800_000_000 * time.Second), uint64(100 * time.Second)
	// A step sends 500 MB. It lasts as long as the slowest host computes, and 20 ms more at 200 Gb/s.
	for list, stepMs := range map[string][2]float64{
		"hosts=8":                  {100, 101.6},
		"late=1":                   {123.4, 126.6},
		" slow = 2 ,rank=3":        {120, 121.6},
		"stall=0, skew=-30ms":      {123, 128}, // a second in every 40 steps
		"gpus=8,late=1,late-gpu=3": {123.4, 126.6},
	} {
		j, err := parseJob(list)
		if err != nil {
			t.Fatal(err)
		}
		first, _ := j.bytes(0, start)
		last, _ := j.bytes(0, start+length)
		if ms := 100_000 / (float64(last-first) / 500e6); ms < stepMs[0] || ms > stepMs[1] {
			t.Errorf("%s: a step takes %.1f ms, want %v", list, ms, stepMs)
		}
	}
}

func TestJobNeverBeatsItsLink(t *testing.T) {
	const tick = 137_000
	sender, _ := parseJob("rank=3,late=1,stall=2,slow=0,skew=3ms")
	receiver, _ := parseJob("rank=0,late=1,stall=2,slow=0")
	for ns := uint64(1_800_000_000 * time.Second); ns < uint64(1_800_000_015*time.Second); ns += tick {
		before, _ := sender.bytes(0, ns)
		after, _ := sender.bytes(0, ns+tick)
		if _, received := receiver.bytes(0, ns-3_000_000); after-before > tick*25/2+1 || received != before {
			t.Fatalf("at %d ns: sent %d and then %d, and the next host has received %d", ns, before, after, received)
		}
	}
}

func TestEachGPUHasADevice(t *testing.T) {
	options := &source.Options{Clock: clock.New()}
	s, err := New(options, Config{Job: "gpus=4,late=0,late-gpu=1"})
	if err != nil {
		t.Fatal(err)
	}
	ports, _ := s.Find()
	var sent []uint64
	for _, port := range ports {
		values := make([]uint64, 1)
		s.device(port).fill(values, []int{txBytes}, 100*millisecond)
		sent = append(sent, values[0]>>20)
	}
	if want := []uint64{8, 12, 0, 4}; !slices.Equal(sent, want) {
		t.Errorf("the devices have sent %v MiB while they wait, want %v", sent, want)
	}
	if _, err := New(options, Config{Job: "gpus=4", Devices: 2}); err == nil {
		t.Error("4 GPUs were given 2 devices")
	}
}

func TestJobRefusals(t *testing.T) {
	for list, want := range map[string]string{
		"late": "whole number", "late=4": "ranks 0 to 3", "hosts=1": "2 to 4096", "lat=1": `no "lat"`, "skew=4": "such as 4ms", "rank=-1": "from 0 up",
		"gpus=0": "1 to 16 GPUs", "gpus=2,late-gpu=1": "host too", "late=0,late-gpu=4": "gpus=5 or more", "stages=0": "1 to 16 stages",
		"stages=3": "multiple of 3", "stages=2,hosts=2048": "up to 1024", "heavy=0": "needs a pipeline", "stages=2,heavy=2": "stages 0 to 1",
	} {
		if _, err := parseJob(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", list, err, want)
		}
	}
}

func FuzzJob(f *testing.F) {
	f.Add("hosts=4,rank=0,late=2,slow=1,stall=3,skew=4ms")
	f.Add("hosts=8,stages=4,heavy=3,gpus=2,late=1,late-gpu=1")
	f.Fuzz(func(t *testing.T, list string) {
		const now = uint64(1_800_000_000 * time.Second)
		if j, err := parseJob(list); err == nil {
			before, _ := j.bytes(0, now)
			if after, _ := j.bytes(0, now+uint64(5*time.Second)); after <= before {
				t.Errorf("sent %d and then %d", before, after)
			}
		}
	})
}
