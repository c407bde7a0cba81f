package ringjob

import "time"

// With several GPUs a host, each port has a ring of its own: its rail. That of port p enters a host at
// GPU p, passes the others in their order, and leaves through port p from the GPU before p.
const (
	chunkBytes = 4 << 20
	// bufferedChunks is how many chunks a connection takes before its receiver reads one.
	bufferedChunks = 2
	// mostChunksAhead is how far a port gets when every GPU that is not ready is far away.
	mostChunksAhead = 32

	// A CPU runs ahead of its GPU. When it queues the collective, it tells the host before it to send.
	clearToSendBytes = 880
	clearToSendAt    = Compute / 2
)

// aheadOnRail returns what a port has sent before all GPUs were ready. Each GPU near it holds it to
// some chunks until that GPU is ready too.
func (r *Ring) aheadOnRail(host, port int, at moment) int64 {
	ahead, places := int64(mostChunksAhead*chunkBytes), r.Hosts*r.GPUs
	holdTo := func(chunks, place int) {
		place = (place + places) % places
		ahead = min(ahead, int64(chunks*chunkBytes)+r.sinceReady(place/r.GPUs, (port+place)%r.GPUs, at))
	}
	sender := (host+1)*r.GPUs - 1
	for distance := 0; distance < places && int64(distance*chunkBytes) < ahead; distance++ {
		// Upstream, each GPU sends its own chunk, and then one for each that it receives.
		holdTo(distance, sender-distance)
		// Downstream, each buffer fills, and each GPU has put a chunk of its own into the next.
		// The port of a host on the way has a buffer too.
		holdTo(bufferedChunks+distance+distance/r.GPUs*bufferedChunks, sender+1+distance)
	}
	return ahead
}

// clearToSends returns the bytes of those that each port has sent, and received.
func (r *Ring) clearToSends(at moment) uint64 {
	if r.GPUs == 1 {
		return 0
	}
	return at.done*clearToSendBytes + uint64(min(max(time.Duration(at.ns)-clearToSendAt, 0), clearToSendBytes))
}
