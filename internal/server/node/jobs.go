package node

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
)

const maxJobName = 1 << 10

var errNoNewJobs = wire.Errorf(wire.Suspended, "this server is draining and takes no new job")

// jobs are the commands that run under `fwdsupervisor lock`, one for each session.
type jobs struct {
	ledger drain.Ledger
	// draining refuses outsiders. The app's own jobs are admitted until the hook's
	// turn, since a request that is under way may need one.
	draining atomic.Bool
	// fromApp is set once the app has run one.
	fromApp atomic.Bool

	mu      sync.Mutex
	running map[string]*runningJob
}

type runningJob struct {
	ticket *drain.Ticket
	ended  chan struct{}
}

func (j *jobs) hook(log *slog.Logger) drain.Hook {
	setDraining := func(draining bool) drain.Action {
		return func(context.Context, *drain.Step) error { j.draining.Store(draining); return nil }
	}
	hook := j.ledger.Hook("lock jobs", drain.InFlight)
	hook.OmitIdle = true
	hook.PreSuspend = inTurn(hook.PreSuspend, setDraining(true))
	hook.Suspend = inTurn(func(context.Context, *drain.Step) error {
		if j.fromApp.Load() && j.ledger.Len() > 0 {
			log.Info("if a start script runs the app itself under `fwdsupervisor lock`, have it exec that or give it --daemon: it is waited for as a job")
		}
		return nil
	}, hook.Suspend)
	hook.Resume = inTurn(setDraining(false), hook.Resume)
	return hook
}

// beginJob is job/begin.
func (n *node) beginJob(ctx context.Context, call api.Call) (any, error) {
	var job control.Job
	if err := wire.Decode(call.Params, &job); err != nil {
		return nil, err
	}
	if job.Session == "" || job.Name == "" || len(job.Name) > maxJobName {
		return nil, wire.Errorf(wire.Invalid, "a job needs a session, and a name of 1 to %d bytes", maxJobName)
	}
	if err := n.unopened(); err != nil {
		return nil, err
	}
	ended, err := n.store.SessionEnded(job.Session)
	if err != nil {
		return nil, err
	}
	admit := n.jobs.ledger.Admit
	if job.AppPID != 0 {
		tree, err := n.app.started(ctx)
		if err != nil {
			return nil, err
		}
		// The app hook waits for the app itself, and for its shutdown code.
		switch state := n.life.State(); {
		case tree != nil && tree.PID() == job.AppPID:
			return control.JobReply{IsApp: true}, nil
		case state == drain.Stopping:
			return control.JobReply{}, nil
		case state == drain.Starting && n.life.Drained(): // restarted while drained
			admit = n.jobs.ledger.Adopt
		}
		n.jobs.fromApp.Store(true)
	} else if n.jobs.draining.Load() {
		return nil, errNoNewJobs
	}
	ticket := admit(drain.Work{Kind: "job", ID: job.Name})
	switch {
	case ticket == nil:
		return nil, errNoNewJobs
	case job.DryRun:
		ticket.Drop()
		return control.JobReply{}, nil
	}
	n.apiSeesWork.Store(true)
	return control.JobReply{}, n.jobs.add(job.Session, ticket, ended)
}

// add keeps ticket until the job is ended, or loses it if its session ends first.
func (j *jobs) add(session string, ticket *drain.Ticket, sessionEnded <-chan struct{}) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running[session] != nil {
		ticket.Drop()
		return wire.Errorf(wire.Duplicate, "this session already has a job")
	}
	if j.running == nil {
		j.running = map[string]*runningJob{}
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

func (j *jobs) end(session string, outcome func(*drain.Ticket)) (found bool) {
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

// endJob is job/end.
func (n *node) endJob(_ context.Context, call api.Call) (any, error) {
	var request struct {
		Session string `json:"session"`
	}
	if err := wire.Decode(call.Params, &request); err != nil {
		return nil, err
	}
	if request.Session == "" {
		return nil, wire.Errorf(wire.Invalid, `field "session" is missing or empty`)
	}
	if !n.jobs.end(request.Session, (*drain.Ticket).Finish) {
		return nil, wire.Errorf(wire.NotFound, "session %.100q has no job", request.Session)
	}
	return struct{}{}, nil
}
