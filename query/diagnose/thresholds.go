package diagnose

// threshold holds what it takes to be a finding about a job. Most detectors also test against the job's own spread.
var threshold = struct {
	// cost is the share of the time that something must take while it lasts.
	cost float64
	// late is the share by which a host must compute for longer than its role in most steps, and veryLate the same in a few.
	late, veryLate float64
	// sigmas is how many standard errors that must be. Thousands of hosts and stretches are tried, so it is high.
	sigmas float64
	// chance is how likely it may be that one host was very late so often by luck.
	chance float64
	// heavyStage is the share by which a stage must be slower than all others. Layers never split quite evenly.
	heavyStage float64
	// uneven is the share of the time that waiting for changing hosts must cost, and unevenBytes
	// the same where the bytes vary between steps or hosts, as such a job waits by design.
	uneven, unevenBytes float64
	// slowLink is the share of its peers' top rate that a link must stay under. The next lower speeds are a half or less.
	slowLink float64
	// stallPauses and stallSteps are how many usual pauses, and steps, a silence must last beyond the usual one.
	stallPauses, stallSteps float64
	// slowdown is the share by which so many steps must be longer than those before.
	slowdown      float64
	slowdownSteps int
	// clock, in seconds, is the least offset that matters to someone who reads traces.
	clock float64
}{
	cost: 0.02, late: 0.07, veryLate: 0.2, sigmas: 5, chance: 1e-3, heavyStage: 0.18, uneven: 0.05, unevenBytes: 0.15,
	slowLink: 0.78, stallPauses: 1.5, stallSteps: 0.5, slowdown: 0.1, slowdownSteps: 8, clock: 0.002,
}
