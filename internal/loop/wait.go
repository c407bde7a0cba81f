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
}

// A peer is what another host did during a suspect's silence.
type peer struct {
	*host
	// computed is its longest silence that ended earlier, if it has joined.
	computed *silence
	// last is its silence at the moment when the suspect's ended, if it was silent then.
	last *silence
}

// waits returns the waits that end in a span, in time order.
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
	w := wait{late: []*host{suspect}, silent: span{s.start, end}}
	received, endless := end > s.end, end == r.bins()
	peers := make([]peer, 0, len(others))
	var own, prompted []int
	for _, h := range others {
		if h == suspect {
			continue
		}
		p := r.watch(h, w.silent)
		peers = append(peers, p)
		switch c := p.computed; {
		case c != nil && c.bySending:
			own = append(own, c.end-max(c.sinceRx, c.start-c.bins()))
		case c != nil:
			prompted = append(prompted, c.bins())
		}
	}
	if len(own) == 0 || !suspect.knows(w.silent) {
		return wait{}, false
	}
	w.usual = quantile(own, 0.5)
	w.excess = w.silent.bins() - w.usual
	if w.excess <= slack || received && (10*s.bins() < 7*w.usual || !r.idleBefore(end)) {
		return wait{}, false
	}

	lastJoined, calledIn := 0, false
	for _, p := range peers {
		switch {
		case !p.knows(w.silent):
			w.late = append(w.late, p.host)
		case p.computed != nil:
			lastJoined = max(lastJoined, p.computed.end)
			calledIn = calledIn || p.last != nil && p.last.afterCall && p.last.bySending && abs(p.last.end-end) <= slack
			// It has only received, which a host can do before it is ready. If the suspect has not even
			// done that, then receiving needs readiness here, and clears this host.
			if (received || endless) && abs(p.computed.resumed-end) <= slack {
				w.late = append(w.late, p.host)
			}
		case p.last == nil, !p.last.bySending && p.last.resumed == 0:
			// It is busy, or it waits for data.
		case !received && !s.bySending && abs(p.last.end-end) <= slack:
			return wait{}, false // the suspect only received what this host began to send
		case p.last.bins()-w.usual > w.excess/2:
			if w.late = append(w.late, p.host); received && !endless {
				return wait{}, false
			}
		default:
			lastJoined = max(lastJoined, p.last.end)
		}
	}
	if !received && !s.bySending && !calledIn {
		return wait{}, false
	}
	w.bins = min(w.excess, end-lastJoined)
	joined := len(own) + len(prompted)
	return w, w.bins > slack && (3*joined >= len(peers) || r.idleBefore(end))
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
	return p
}

// idleBefore reports whether all hosts were quiet just before a bin.
func (r *run) idleBefore(bin int) bool {
	before := span{max(bin-slack-2, 0), max(bin-slack, 0)}
	return longest(r.total.quiets(before, r.quietLevel)) == before
}
