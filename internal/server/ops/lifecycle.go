package ops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/rollout"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
)

// lifecycleOp makes an operation of a request that another may overtake.
func lifecycleOp[Request any](do func(context.Context, Request) (report.Report, error)) api.Handler {
	return api.Blocking(func(ctx context.Context, call api.Call) (any, error) {
		result, err := decoded(do)(ctx, call)
		for _, overtaken := range []error{drain.ErrResumed, drain.ErrDraining, drain.ErrStopping, drain.ErrRestarting} {
			if errors.Is(err, overtaken) {
				return nil, wire.Errorf(wire.Conflict, "the %s was not completed: %v", call.Op, err)
			}
		}
		return result, err
	})
}

func (s *Server) drain(ctx context.Context, r rollout.Request) (report.Report, error) {
	// Drained, it would still take over, and then serve nothing.
	if s.Serving.State().Backup || s.Life.State() == drain.Standby {
		return report.Report{}, wire.Errorf(wire.Conflict, "this server is standing by and has no work to drain; stop it to keep it from taking over")
	}
	if err := s.Rollout.AwaitTurn(ctx, r, r.Or(s.Settings.Timeout)); err != nil {
		return s.View.Unfinished(err)
	}
	s.Serving.Handle(serving.DrainAsked{})
	unwound, err := s.Life.Drain(ctx, r.Asked())
	if errors.Is(err, drain.ErrStopping) {
		// A stop does all that a drain does, as when a preStop hook overruns.
		return s.awaitStop(ctx, r.Or(-1))
	}
	result := s.View.Report(unwound)
	result.WaitingFor = s.Life.Status().WaitingFor
	return result, err
}

func (s *Server) resume(ctx context.Context, r rollout.Timeout) (report.Report, error) {
	if s.Settings.StandbyWarm && s.Serving.State().Backup {
		return report.Report{}, wire.Errorf(wire.Conflict, "this server is a backup, and is resumed when it becomes the live one")
	}
	if state, _ := s.Serving.Handle(serving.ResumeAsked{}); state.Rejoining {
		return report.Report{}, wire.Errorf(wire.Unavailable, "the cluster has no quorum; the server will resume once it has")
	}
	if s.Life.State() == drain.Starting {
		// The actions have a budget, but they may first wait for the app.
		limit := cmp.Or(r.Or(0), s.Settings.StartTimeout)
		var cancel context.CancelFunc
		ctx, cancel = wait.WithLimit(ctx, limit, wire.Errorf(wire.Timeout, "the app is not ready after %s; the server will resume once it is", limit))
		defer cancel()
	}
	resumed, err := s.Life.Resume(ctx, r.Asked())
	if err != nil {
		return s.View.Unfinished(err)
	}
	return s.View.Report(resumed), nil
}

type restartRequest struct {
	rollout.Request
	Cluster bool `json:"cluster,omitempty"`
}

func (s *Server) restart(ctx context.Context, r restartRequest) (report.Report, error) {
	if member := s.Shared.Member(); r.Cluster && member != nil {
		return s.Rollout.RestartCluster(ctx, member, r.Request)
	}
	return s.Rollout.Restart(ctx, r.Request, false)
}

func (s *Server) stop(ctx context.Context, r rollout.Timeout) (report.Report, error) {
	s.Serving.Stop("asked through the API", r.Asked())
	return s.awaitStop(ctx, -1)
}

// awaitStop returns the final report, unless the caller's own limit is shorter.
func (s *Server) awaitStop(ctx context.Context, limit time.Duration) (report.Report, error) {
	ctx, cancel := wait.WithLimit(ctx, limit, drain.ErrStopping)
	defer cancel()
	if !wait.For(ctx, s.stopped) {
		return report.Report{}, context.Cause(ctx)
	}
	return s.final, nil
}
