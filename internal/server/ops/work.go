package ops

import (
	"context"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/hooks"
)

const maxJobName = 1 << 10

var errNoNewJobs = wire.Errorf(wire.Suspended, "this server is draining and takes no new job")

func (s *Server) registerHook(_ context.Context, call api.Call) (any, error) {
	request := hooks.Registration{Phases: []string{"suspend", "resume"}}
	if err := wire.Decode(call.Params, &request); err != nil {
		return nil, err
	}
	push := s.Events.PublishHTTP
	if call.Stream != nil {
		push = call.Stream.Push
	}
	return struct{}{}, s.registry.Register(request, s.ownerOf, push)
}

type hookAnswer struct {
	ID      string `json:"id"`
	Session string `json:"session"`
	Error   string `json:"error"`
}

func (s *Server) answerHook(_ context.Context, answer hookAnswer) (struct{}, error) {
	if answer.ID == "" {
		return struct{}{}, wire.Missing("id")
	}
	return struct{}{}, s.registry.Answer(answer.ID, answer.Error)
}

func (s *Server) beginJob(ctx context.Context, job control.Job) (reply control.JobReply, err error) {
	if job.Session == "" || job.Name == "" || len(job.Name) > maxJobName {
		return reply, wire.Errorf(wire.Invalid, "a job needs a session, and a name of 1 to %d bytes", maxJobName)
	}
	in, ended, err := s.ownerOf(job.Session)
	if err != nil {
		return reply, err
	}
	jobs := &in.Work.Jobs
	admit := jobs.Admit
	if job.AppPID != 0 {
		run, err := in.App.Started(ctx)
		if err != nil {
			return reply, err
		}
		// The app hook waits for the app itself, and for its shutdown code.
		switch state := in.Life.State(); {
		case run != nil && run.PID() == job.AppPID:
			return control.JobReply{IsApp: true}, nil
		case state == drain.Stopping:
			return reply, nil
		case state == drain.Starting && in.Life.Drained(): // restarted while drained
			admit = jobs.Adopt
		}
		jobs.FromApp.Store(true)
	} else if jobs.Draining.Load() {
		return reply, errNoNewJobs
	}
	ticket := admit(drain.Work{Kind: "job", ID: job.Name})
	switch {
	case ticket == nil:
		return reply, errNoNewJobs
	case job.DryRun:
		ticket.Drop()
		return reply, nil
	}
	in.Work.SeenByAPI.Store(true)
	return reply, jobs.Begin(job.Session, ticket, ended)
}

type jobEnd struct {
	Session string `json:"session"`
}

func (s *Server) endJob(_ context.Context, job jobEnd) (_ struct{}, err error) {
	if job.Session == "" {
		return struct{}{}, wire.Missing("session")
	}
	for _, in := range s.Apps.All() {
		if err = in.Work.Jobs.End(job.Session); err == nil {
			break
		}
	}
	return struct{}{}, err
}
