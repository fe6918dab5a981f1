package work

import (
	"sync"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Jobs are the commands that run under `fwdsupervisor lock`, one for each session.
type Jobs struct {
	drain.Ledger
	// Draining refuses outsiders. The app's own jobs are admitted until the hook's
	// turn, since a request that is under way may need one.
	Draining atomic.Bool
	// FromApp is set once the app has run one.
	FromApp atomic.Bool

	mu      sync.Mutex
	running map[string]*runningJob
}

type runningJob struct {
	ticket *drain.Ticket
	ended  chan struct{}
}

// Begin keeps ticket until End, or loses it if the session ends first.
func (j *Jobs) Begin(session string, ticket *drain.Ticket, sessionEnded <-chan struct{}) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running[session] != nil {
		ticket.Drop()
		return wire.Errorf(wire.Duplicate, "this session already has a job")
	}
	job := &runningJob{ticket, make(chan struct{})}
	j.running[session] = job
	go func() {
		select {
		case <-sessionEnded:
			j.end(session, (*drain.Ticket).Lose)
		case <-job.ended:
		}
	}()
	return nil
}

// End counts the session's job as finished.
func (j *Jobs) End(session string) error {
	if !j.end(session, (*drain.Ticket).Finish) {
		return wire.Errorf(wire.NotFound, "session %.100q has no job", session)
	}
	return nil
}

func (j *Jobs) end(session string, outcome func(*drain.Ticket)) (found bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	job := j.running[session]
	if job != nil {
		delete(j.running, session)
		close(job.ended)
		outcome(job.ticket)
	}
	return job != nil
}
