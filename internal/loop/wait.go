package loop

import "slices"

// slack is how many bins apart two hosts may see one moment.
const slack = 1

// A wait is a time for which the other hosts had joined a collective, and some had not.
type wait struct {
	// late holds the hosts that had not. They were silent for excess bins longer than the others, who computed for usual.
	late          []*host
	silent        span
	excess, usual int
	// bins is how long the job was held up.
	bins int
	// received is set if the late host had received bytes, as one that waits for a host which was not recorded has too.
	received bool
}

// A peer is what another host did during a suspect's silence.
type peer struct {
	*host
	// computed is its longest silence that ended earlier, if it has joined.
	computed *silence
	// joined is where it sent at the end of that, or soon after. It is -1 if it only received.
	joined int
	// last is its silence at the moment when the suspect's ended, if it was silent then.
	last *silence
}

// waits returns the waits that end in a span, the longest first.
func (r *run) waits(in span) (waits []wait) {
	for _, h := range r.hosts {
		for _, s := range h.silencesIn(span{in.start - r.stepBins, in.end}) {
			for _, end := range []int{s.end, s.resumed} {
				if end <= in.start || end > in.end || end-s.start < 2*shortestSilence {
					continue
				}
				// Hosts that are late together each find the same wait.
				if slices.ContainsFunc(waits, func(w wait) bool { return abs(w.silent.end-end) <= w.bins && slices.Contains(w.late, h) }) {
					continue
				}
				if w, ok := r.waitFor(h, s, end); ok {
					waits = append(waits, w)
				}
			}
		}
	}
	// Where the sets overlap, the longer wait is the one that was felt.
	slices.SortFunc(waits, func(a, b wait) int { return b.bins - a.bins })
	var apart []wait
	for _, w := range waits {
		if !slices.ContainsFunc(apart, func(o wait) bool { return w.heldUp().overlap(o.heldUp()) > 0 }) {
			apart = append(apart, w)
		}
	}
	return apart
}

func (w wait) heldUp() span { return span{w.silent.end - w.bins, w.silent.end} }

// waitFor judges whether the others waited for a host that was silent from the start of s until end.
func (r *run) waitFor(suspect *host, s silence, end int) (wait, bool) {
	// Most silences are no longer than the others', which a few hosts are enough to show.
	const sample = 8
	if len(r.hosts) > 4*sample {
		few := make([]*host, sample)
		for i := range few {
			few[i] = r.hosts[i*len(r.hosts)/sample]
		}
		if _, ok := r.judge(suspect, s, end, few); !ok {
			return wait{}, false
		}
	}
	return r.judge(suspect, s, end, r.hosts)
}

func (r *run) judge(suspect *host, s silence, end int, others []*host) (wait, bool) {
	received := end > s.end
	w := wait{late: []*host{suspect}, silent: span{s.start, end}, received: received}
	peers := make([]peer, 0, len(others))
	var own, like []int
	joined := 0
	for _, h := range others {
		if h == suspect {
			continue
		}
		p := r.watch(h, w.silent)
		peers, like = append(peers, p), append(like, r.likeSilence(h, w.silent))
		if p.computed == nil {
			continue
		}
		if joined++; p.joined > 0 {
			own = append(own, p.computed.longest()+p.joined-p.computed.end)
		}
	}
	if len(own) == 0 || !suspect.knows(w.silent) {
		return wait{}, false
	}
	w.usual = max(quantile(own, 0.5), quantile(like, 0.8))
	w.excess = w.silent.bins() - w.usual
	if w.excess <= slack || received && (10*s.bins() < 7*quantile(own, 0.5) || !r.idleBefore(end)) {
		return wait{}, false
	}

	lastJoined, calledIn := 0, false
	for _, p := range peers {
		switch {
		case !p.knows(w.silent):
			w.late = append(w.late, p.host)
		case p.computed != nil:
			lastJoined = max(lastJoined, p.computed.end, p.joined)
			if l := p.last; !s.sendsData && !received && l != nil && l.afterCall && l.sendsData && abs(l.end-end) <= slack {
				calledIn, lastJoined = true, max(lastJoined, l.start)
			}
			// It has only received, which a host can do before it is ready. If the suspect has not even
			// done that, then receiving needs readiness here, and clears this host.
			if received && p.computed.resumed-p.computed.start-w.usual > w.excess/2 && p.computed.resumed <= end+slack {
				w.late = append(w.late, p.host)
			}
		case p.last == nil, !p.last.leads && p.last.resumed == 0:
			// It is busy, or it waits for data.
		case !received && !s.sendsData && abs(p.last.end-end) <= slack:
			return wait{}, false // the suspect only received what this host began to send
		case p.last.bins()-w.usual > w.excess/2:
			if w.late = append(w.late, p.host); received {
				return wait{}, false
			}
		default:
			lastJoined = max(lastJoined, p.last.end)
		}
	}
	if !received && !s.sendsData && !calledIn {
		return wait{}, false
	}
	w.bins = min(w.excess, end-lastJoined)
	return w, w.bins > slack && len(w.late) <= max(len(others)/2, 2) && (3*joined >= len(peers) || r.idleBefore(end))
}

// watch returns what a host did during another's silence.
func (r *run) watch(h *host, silent span) peer {
	p := peer{host: h}
	scale := min(silent.bins(), r.lullBins)
	silences := h.silencesIn(silent)
	for i := range silences {
		switch s := &silences[i]; {
		case s.end >= silent.end-slack:
			if p.last == nil {
				p.last = s
			}
		case 10*s.bins() >= 3*scale && 2*s.overlap(silent) >= min(s.bins(), scale) && (p.computed == nil || s.bins() > p.computed.bins()):
			p.computed = s
		}
	}
	if p.last != nil && 10*(p.last.start-silent.start) < 4*scale {
		p.computed = nil
	}
	if c := p.computed; c != nil {
		p.joined = h.firstSend(span{c.end, min(c.end+2+c.bins()/6, silent.end-slack)})
	}
	return p
}

// likeSilence returns the longest time for which a host computed shortly before the end of another's silence, unless that was
// much longer. Hosts with unequal roles drift apart, so the one that matches need not be the one at the same time.
func (r *run) likeSilence(h *host, silent span) (bins int) {
	for _, s := range h.silencesIn(span{silent.start - r.stepBins/3, silent.end}) {
		if s.leads && !s.inCollective && s.end < silent.end-slack && 100*s.bins() < 115*silent.bins() {
			bins = max(bins, s.bins())
		}
	}
	return bins
}

// idleBefore reports whether all hosts were quiet just before a bin.
func (r *run) idleBefore(bin int) bool {
	before := span{max(bin-slack-2, 0), max(bin-slack, 0)}
	return longest(r.total.quiets(before, r.quietLevel)) == before
}
