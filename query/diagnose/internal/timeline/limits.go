package timeline

// limit holds the thresholds that decide what the timeline sees.
var limit = struct {
	// smallRate, in bytes a second, and smallBytes, in a bin, are what control messages stay under.
	// They also stay under smallShare of the port's busiest bin.
	smallRate, smallBytes, smallShare float64
	// ackShare is the most that acknowledgements add to the other direction: TCP's take 4%.
	ackShare float64
	// callBytes is more than a lone acknowledgement has.
	callBytes float64
	// steadyShare is the share of a port's peak under which a flow that never stops is not the job's.
	steadyShare float64

	// fewestSteps make a loop, and each has at least fewestBins.
	fewestSteps int
	fewestBins  float64
	// exactBytes is how far apart the bytes of two steps may be, with headers and repeated packets.
	// looseBytes is the same for a job whose amounts change, as in a mixture of experts.
	exactBytes, looseBytes float64
	// mismatch is how unlike the pauses may be one step later. Pauses of random lengths give over 0.5.
	mismatch float64
	// phaseDrift is the share of a step by which a port may wander against the job that it is part of.
	phaseDrift float64
	// jobGap, in seconds, is the silence after which traffic starts a new job.
	jobGap float64
}{
	smallRate: 4e6, smallBytes: 4096, smallShare: 0.002, ackShare: 0.05, callBytes: 80, steadyShare: 0.125,
	fewestSteps: 5, fewestBins: 10, exactBytes: 0.03, looseBytes: 0.35, mismatch: 0.35, phaseDrift: 0.08, jobGap: 60,
}
