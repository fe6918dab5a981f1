package ops

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/rollout"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
)

// maxVersions bounds what a deploy adds to a member's profile.
const maxVersions = 4 << 10

// maxReason bounds what a drain adds to the cluster's log.
const maxReason = 200

// overtakable makes an operation of a request that another may overtake.
func overtakable[Request any](do func(context.Context, Request) (report.Report, error)) operation {
	return func(ctx context.Context, call api.Call) (any, error) {
		result, err := decoded(do)(ctx, call)
		for _, overtaken := range []error{drain.ErrResumed, drain.ErrDraining, drain.ErrStopping, drain.ErrRestarting} {
			if errors.Is(err, overtaken) {
				return nil, wire.Errorf(wire.Conflict, "the %s was not completed: %v", call.Op, err)
			}
		}
		return result, err
	}
}

type drainRequest struct {
	rollout.Request
	target
	Reason string `json:"reason"`
}

type resumeRequest struct {
	rollout.Timeout
	target
}

func (s *Server) drain(ctx context.Context, r drainRequest) (report.Report, error) {
	if len(r.Reason) > maxReason {
		return report.Report{}, wire.Errorf(wire.TooLarge, `field "reason" has %d bytes; the limit is %d`, len(r.Reason), maxReason)
	}
	// Drained, it would still take over, and then serve nothing.
	if s.Serving.State().Backup || s.Apps.Live().Life.State() == drain.Standby {
		return report.Report{}, wire.Errorf(wire.Conflict, "this server is standing by and has no work to drain; stop it to keep it from taking over")
	}
	if err := s.Rollout.AwaitTurn(ctx, r.Request, r.Or(s.Settings.Now().Timeout)); err != nil {
		return s.View.Unfinished(err)
	}
	if s.Serving.Handle(serving.DrainAsked{}); r.Reason != "" {
		s.Log.Info("draining", "reason", r.Reason)
		s.Serving.SetDrainReason(r.Reason)
	}
	live, began := s.Apps.ForDrain(), time.Now()
	unwound, err := live.Life.Drain(ctx, r.Asked())
	if errors.Is(err, drain.ErrStopping) {
		// A stop does all that a drain does, as when a preStop hook overruns.
		return s.awaitStop(ctx, r.Or(-1))
	}
	result := s.View.Report(unwound)
	if result.WaitingFor = live.Life.Status().WaitingFor; err == nil && result.WaitingFor == nil {
		s.awaitOtherApp(ctx, &result, began, r.Or(s.Settings.Now().Timeout))
	}
	return result, err
}

// awaitOtherApp is for a drain that meets a deploy, which then stops that app and reports on it.
func (s *Server) awaitOtherApp(ctx context.Context, result *report.Report, began time.Time, limit time.Duration) {
	if limit >= 0 {
		limit = max(limit-time.Since(began), 0)
	}
	ctx, cancel := wait.WithLimit(ctx, limit, nil)
	defer cancel()
	for _, other := range s.Apps.Others() {
		if !wait.For(ctx, other.Done()) {
			result.ExitCode = report.ExitAbandoned
			result.WaitingFor = &drain.Waiting{Hook: progress.Deploy, Count: 1, Text: "waiting for the deploy's other app to stop"}
		}
	}
}

func (s *Server) resume(ctx context.Context, r resumeRequest) (report.Report, error) {
	if s.Settings.StandbyWarm && s.Serving.State().Backup {
		return report.Report{}, wire.Errorf(wire.Conflict, "this server is a backup, and is resumed when it becomes the live one")
	}
	if state, _ := s.Serving.Handle(serving.ResumeAsked{}); state.AwaitsQuorum {
		return report.Report{}, wire.Errorf(wire.Unavailable, "the cluster has no quorum; the server will resume once it has")
	}
	if s.Apps.Live().Life.State() == drain.Starting {
		// The actions have a budget, but they may first wait for the app.
		limit := cmp.Or(r.Or(0), s.Settings.Now().StartTimeout)
		var cancel context.CancelFunc
		ctx, cancel = wait.WithLimit(ctx, limit, wire.Errorf(wire.Timeout, "the app is not ready after %s; the server will resume once it is", limit))
		defer cancel()
	}
	resumed, err := s.Apps.Live().Life.Resume(ctx, r.Asked())
	if err != nil {
		return s.View.Unfinished(err)
	}
	return s.View.Report(resumed), nil
}

type wholeCluster struct {
	Cluster bool `json:"cluster,omitempty"`
}

type restartRequest struct {
	target
	rollout.Request
	wholeCluster
}

type deployRequest struct {
	rollout.DeployRequest
	wholeCluster
}

type rollbackRequest struct {
	rollout.SwitchRequest
	wholeCluster
}

func (s *Server) deploy(ctx context.Context, r deployRequest) (report.Report, error) {
	if r.Command != nil && (len(r.Command) == 0 || r.Command[0] == "") {
		return report.Report{}, wire.Errorf(wire.Invalid, `field "command" names no program; leave it out to deploy the same command`)
	}
	if size := len(r.AppVersion) + len(strings.Join(r.Accepts, ",")); size > maxVersions {
		return report.Report{}, wire.Errorf(wire.TooLarge, "the versions have %d bytes; the limit is %d", size, maxVersions)
	}
	return s.assign(ctx, rollout.Assignment{DeployRequest: r.DeployRequest}, r.Cluster)
}

func (s *Server) rollback(ctx context.Context, r rollbackRequest) (report.Report, error) {
	return s.assign(ctx, rollout.Assignment{DeployRequest: rollout.DeployRequest{SwitchRequest: r.SwitchRequest}, Rollback: true}, r.Cluster)
}

func (s *Server) assign(ctx context.Context, a rollout.Assignment, everywhere bool) (report.Report, error) {
	if a.VerifyFor != nil && *a.VerifyFor < 0 {
		return report.Report{}, wire.Errorf(wire.Invalid, `field "verify_for" must not be negative`)
	}
	if member := s.Shared.Member(); everywhere && member != nil {
		return s.Rollout.DeployCluster(ctx, member, a)
	}
	return s.Rollout.Deploy(ctx, a)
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
