package diagnose

import (
	"slices"
	"time"

	"github.com/rdmarec/rdmarec/query"
	"github.com/rdmarec/rdmarec/schema"
)

// JobEvidence is the evidence of a finding about a job.
type JobEvidence struct {
	// Number is the job's.
	Number int
	// It showed in Steps of the job's OfSteps steps.
	Steps, OfSteps int
	// Amount is how much longer a host or a stage computes, where its peers take Usual; how long a stall or a hang
	// held the job up; how long an uneven step waits; how much longer the steps became; or how far a clock is ahead.
	Amount, Usual time.Duration
	// Stage counts from 1, if the hosts are of a pipeline. Amount and Usual are then of one microbatch.
	Stage int
	// Lost is the time that the job lost by it in all.
	Lost time.Duration
	// Cause says why the host was late, or what was looked at, if the source host was recorded.
	Cause Cause
	// BetweenSteps is set for a hang that the commands or the hosts' signals show, though no host had begun a step.
	BetweenSteps bool
	// Links are those of which one is slow. It carries at most Rate, where its peers reach
	// PeerRate, in bytes a second. A link with no host stands for that device on any host.
	Links          []Link
	Rate, PeerRate float64
	// Claimed is set if PeerRate is the link speed that the peers claim, as back-pressure holds them to Rate too.
	Claimed bool
	// Missing is set for an unused port that was not recorded at all.
	Missing bool
	// Doubt says why there is no verdict. With ClockUnknown, OffClocks are the hosts whose clocks seem to be off.
	Doubt     Doubt
	OffClocks []string
	// Moved lists the congestion and error counters that rose with it, the most telling first.
	Moved []query.Row
	// Clock is the kernel's own view of a clock that is off, if it was recorded.
	Clock *schema.Clock
	// Unseen is set if the hosts that look at fault may only be waiting for one whose bytes were not read, or could not be put in step.
	// The finding's Hosts then include such hosts, or are empty if a file was unreadable.
	Unseen bool

	needsAllHosts bool
	delays        []Delay
}

// A Doubt says why some hosts could not be judged. Later releases may add reasons.
type Doubt string

// The reasons for which there is no verdict.
const (
	// NoSteps means that the traffic pauses as a job's does, but shows no loop.
	NoSteps Doubt = "no-steps"
	// OneHost means that only one host of the job was recorded, or could be put in step.
	OneHost Doubt = "one-host"
	// NoPeers means that no other host does the same work, as in a pipeline of two hosts.
	NoPeers Doubt = "no-peers"
	// Tangled means that the hosts take turns as a pipeline's stages do, but no microbatch could be followed through them.
	Tangled Doubt = "tangled"
	// TooFewSteps means that the hosts' computing could be timed in under half of the steps.
	TooFewSteps Doubt = "too-few-steps"
	// ClockUnknown means that a clock is off, and the traffic does not show by how much.
	ClockUnknown Doubt = "clock-unknown"
)

// A Link is a port, in one or both directions.
type Link struct {
	Port
	Tx, Rx bool
}

// setLinks makes the finding be about these links, if there are any.
func (f *Finding) setLinks(links []Link) {
	if f.Job.Links = links; len(links) == 0 {
		return
	}
	f.Hosts, f.Devices, f.Ports = nil, nil, nil
	for _, link := range links {
		if !slices.Contains(f.Devices, link.Device) {
			f.Devices = append(f.Devices, link.Device)
		}
		if link.Host == "" {
			continue
		}
		f.Ports = append(f.Ports, link.Port)
		if !slices.Contains(f.Hosts, link.Host) {
			f.Hosts = append(f.Hosts, link.Host)
		}
	}
}
