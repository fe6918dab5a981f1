package work

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// cancelTime is how long a cancelled job gets to end. `lock` kills its command sooner.
const cancelTime = 10 * time.Second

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
	ticket           *drain.Ticket
	cancelled, ended chan struct{}
}

// Begin keeps ticket until End, or loses it if the session ends first.
func (j *Jobs) Begin(session string, ticket *drain.Ticket, sessionEnded <-chan struct{}) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running[session] != nil {
		ticket.Drop()
		return wire.Errorf(wire.Duplicate, "this session already has a job")
	}
	job := &runningJob{ticket, make(chan struct{}), make(chan struct{})}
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
		if wait.Closed(job.cancelled) {
			outcome = (*drain.Ticket).Lose
		}
		outcome(job.ticket)
		close(job.ended)
	}
	return job != nil
}

// RunsIn tells whether the session has a job.
func (j *Jobs) RunsIn(session string) bool { return j.of(session) != nil }

func (j *Jobs) of(session string) *runningJob {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.running[session]
}

// Watch returns when the session's job is cancelled or has ended, or ctx ends.
func (j *Jobs) Watch(ctx context.Context, session string) (cancelled bool) {
	job := j.of(session)
	if job == nil {
		return false
	}
	ctx, stop := wait.Until(ctx, job.ended, nil)
	defer stop()
	return wait.For(ctx, job.cancelled)
}

// Cancel asks a job to end, and waits for that. It then counts as lost.
func (j *Jobs) Cancel(ctx context.Context, number uint64) error {
	ended := j.ask(number)
	ctx, stop := context.WithTimeout(ctx, cancelTime)
	defer stop()
	if ended != nil && !wait.For(ctx, ended) {
		return wire.Errorf(wire.Timeout, "the job was told to end, but still runs, so it keeps its lock and is still waited for: end its process")
	}
	return nil
}

func (j *Jobs) ask(number uint64) (ended <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, job := range j.running {
		if job.ticket.Number() == number {
			if !wait.Closed(job.cancelled) {
				close(job.cancelled)
			}
			return job.ended
		}
	}
	return nil
}
