package follow

import "time"

// Each call that waits in the kernel takes a thread, so few may run at once.
// One that takes over jobPatience makes room for the next, unless mostOverdue have.
const (
	mostJobs    = 4
	mostOverdue = 8
	jobPatience = 250 * time.Millisecond
)

// A job asks the kernel. It returns what the follower's owner is to do with the
// answer, and what is to be done instead if the follower has been closed.
type job func() (reply, discard func())

// aside runs a job for one port, in its turn.
func (f *Follower) aside(work job) {
	go func() {
		select {
		case f.jobs <- struct{}{}:
		case <-f.closed:
			return
		}
		select {
		case <-f.closed: // the choice above is random if both are ready
			<-f.jobs
			return
		default:
		}
		done := make(chan struct{})
		go f.holdTurn(done)
		reply, discard := work()
		close(done)
		f.hand(reply, discard)
	}()
}

func (f *Follower) holdTurn(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(jobPatience):
		select {
		case <-done:
		case f.overdue <- struct{}{}:
			defer func() { <-done; <-f.overdue }()
		}
	}
	<-f.jobs
}

func (f *Follower) hand(reply, discard func()) {
	select {
	case f.replies <- reply:
	case <-f.closed:
		if discard != nil {
			discard()
		}
	}
}
