package timeline

import (
	"math"
	"slices"

	"github.com/rdmarec/rdmarec/internal/lists"
	"github.com/rdmarec/rdmarec/query/diagnose/internal/stat"
)

// A Job is the traffic of ports that belong together.
type Job struct {
	// Span runs from the start of its first step, or its first transfer, to the end of its last transfer.
	Span
	// Until is when the silence after it ends: with other traffic, or with the recordings.
	Until float64
	// Bin is the resolution.
	Bin     float64
	Members []*Member
	// Hosts are those of the members, in their order.
	Hosts []string
	// Others are the ports of those hosts that are no members.
	Others []Trace
	// Kin are the hosts outside it whose traffic has its period, but could not be put in step with it.
	Kin []string

	// Steps follow each other without a gap. There are none if the traffic has no loop.
	Steps []Span
	// Period is the median length of a step.
	Period float64
	// Varies is set if the steps do not all move the same bytes.
	Varies bool
	// Roles counts the members' roles.
	Roles int
	// Pipeline is set if the roles are the stages of one.
	Pipeline *Pipeline
	// Tangled is set if it looks like a pipeline, but its stages could not be followed.
	Tangled bool
	// Turns holds, by step and member, what each did alone.
	Turns [][]Turn
	// Waits holds, for each step, who was waited for.
	Waits []Wait

	// all is the traffic of the members together, or of a sample of them.
	all    flow
	rounds []round
}

// A Member is a port's part in a job.
type Member struct {
	Trace
	// HostIndex is the place of its host among the job's.
	HostIndex int
	// Role counts from 0. In a pipeline it is the stage.
	Role int
	// Clock is how far its host's clock is ahead. Its trace has been corrected by that.
	Clock float64
	// ClockUnsure is set if that clock seems to be off, but the traffic does not show by how much.
	ClockUnsure bool
}

// A Turn is the time in a step for which a port computed, as far as it can be told apart from waiting.
type Turn struct {
	// Own is 0 if nothing could be measured.
	Own float32
	// Missed is the part of it in which the port could not be compared, and was given the time of the others.
	Missed float32
	// Longest is the part of it in the step's longest round, which ended at Ready from the step's start.
	Longest, Ready float32
	// Heard is set if the port had received data before it sent, as one that waits for an unrecorded host has too.
	Heard bool
}

// A Wait is the time for which the others waited in a step for the member that came last.
type Wait struct {
	// Last is nil if none was seen to be last.
	Last *Member
	// Seconds adds up the waits for it, of which the longest ended at Joined.
	Seconds, Joined float64
}

// sampleSize ports stand for all of a job where only its common silences matter.
const sampleSize = 48

func (j *Job) traces() []Trace {
	// Each host's first port comes first, so that a sample is spread over the hosts.
	var first, rest []Trace
	for i, m := range j.Members {
		if i == 0 || j.Members[i-1].Host != m.Host {
			first = append(first, m.Trace)
		} else {
			rest = append(rest, m.Trace)
		}
	}
	first = stat.Sample(first, sampleSize)
	return append(slices.Clone(first), stat.Sample(rest, sampleSize-len(first))...)
}

func (j *Job) setMembers(members []*Member) {
	j.Members, j.Hosts = nil, nil
	for _, same := range lists.GroupBy(members, func(m *Member) string { return m.Host }) {
		for _, m := range same {
			m.HostIndex = len(j.Hosts)
		}
		j.Members, j.Hosts = append(j.Members, same...), append(j.Hosts, same[0].Host)
	}
	j.all = flowOf(j.Bin, j.traces()...)
	j.Span = Span{j.all[0].End, j.all[len(j.all)-1].Start}
}

// measure finds the roles, and what each member did in each step.
func (j *Job) measure() {
	j.Roles = 1
	if len(j.Hosts) < 2 {
		j.Waits = make([]Wait, len(j.Steps))
		return
	}
	if len(j.Steps) > 0 {
		j.findPipeline()
	}
	j.Turns, j.Waits = make([][]Turn, len(j.Steps)), make([]Wait, len(j.Steps))
	for k := range j.Turns {
		j.Turns[k] = make([]Turn, len(j.Members))
	}
	if j.Pipeline != nil {
		j.measureStages()
		return
	}
	j.findRoles()
	j.Tangled = j.Tangled || j.takesTurns()
	if !j.Tangled {
		j.measureRounds()
	}
}

// Quiet returns the longest time in a span in which no member moved data.
func (j *Job) Quiet(s Span) Span { return j.all.longestIn(s) }

// Quiets returns all such times between the job's first transfer and its last.
func (j *Job) Quiets() []Span { return lists.Map(j.all.inner(), func(p pause) Span { return p.Span }) }

// Bursts returns the times in which a member moved data, of those that start in a span.
func (j *Job) Bursts(m *Member, s Span) []Span {
	return lists.Map(burstsOf(j.Bin, m.within(s)), func(b burst) Span { return b.Span })
}

// Busy returns for how long any member moved data in a span.
func (j *Job) Busy(s Span) float64 { return max(s.Length()-j.all.silentIn(s), 0) }

// Sent returns all that the members sent in a span.
func (j *Job) Sent(s Span) (bytes float64) {
	for _, m := range j.Members {
		bytes += m.Tx.Carried(s)
	}
	return bytes
}

// UsualStep returns a step of the median length among the few before a time.
func (j *Job) UsualStep(before float64) Span {
	const few = 9
	end, _ := slices.BinarySearchFunc(j.Steps, before, func(s Span, t float64) int { return int(math.Copysign(1, s.End-t)) })
	from := max(end-few, min(1, len(j.Steps)-1))
	steps := j.Steps[from:min(from+few, len(j.Steps))]
	median := stat.MedianOf(steps, Span.Length)
	return steps[slices.IndexFunc(steps, func(s Span) bool { return s.Length() == median })]
}

// findRoles groups the members by how much of a step's data they send and receive.
func (j *Job) findRoles() {
	const alike = 0.25
	steps := stat.Sample(j.Steps, 32)
	var roles [][2]float64
	for _, m := range j.Members {
		var own [2]float64
		for _, step := range steps {
			own[0], own[1] = own[0]+m.Tx.In(step).Bytes(), own[1]+m.Rx.In(step).Bytes()
		}
		m.Role = slices.IndexFunc(roles, func(role [2]float64) bool {
			return stat.Near(role[0], own[0], alike) && stat.Near(role[1], own[1], alike)
		})
		if m.Role < 0 {
			m.Role, roles = len(roles), append(roles, own)
		}
	}
	j.Roles = len(roles)
}
