package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
)

type timeoutRequest struct {
	Timeout *wire.Duration `json:"timeout,omitempty"`
}

func (r timeoutRequest) timeout() *time.Duration { return (*time.Duration)(r.Timeout) }

func (r timeoutRequest) timeoutOr(otherwise time.Duration) time.Duration {
	if r.Timeout == nil {
		return otherwise
	}
	return *r.timeout()
}

type drainRequest struct {
	timeoutRequest
	MinReady *uint16 `json:"min_ready,omitempty"`
}

// lifeOp makes an operation of a request to the life cycle.
func lifeOp[Request any](do func(context.Context, Request) (Report, error)) api.Handler {
	return api.Blocking(func(ctx context.Context, call api.Call) (any, error) {
		var request Request
		if err := wire.Decode(call.Params, &request); err != nil {
			return nil, err
		}
		report, err := do(ctx, request)
		for _, overtaken := range []error{drain.ErrResumed, drain.ErrDraining, drain.ErrStopping, drain.ErrRestarting} {
			if errors.Is(err, overtaken) {
				return nil, wire.Errorf(wire.Conflict, "the %s was not completed: %v", call.Op, err)
			}
		}
		return report, err
	})
}

// withLimit is context.WithTimeoutCause, but for a negative limit, which is none.
func withLimit(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	if limit < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, cause)
}

func (n *node) drain(ctx context.Context, r drainRequest) (Report, error) {
	// Drained, it would still take over, and then serve nothing.
	if n.isBackup() || n.life.State() == drain.Standby {
		return Report{}, wire.Errorf(wire.Conflict, "this server is standing by and has no work to drain; stop it to keep it from taking over")
	}
	if err := n.awaitTurn(ctx, r, r.timeoutOr(n.Settings.Timeout)); err != nil {
		return n.unfinished(err)
	}
	n.lease.takeOver(false)
	unwound, err := n.life.Drain(ctx, r.timeout())
	if errors.Is(err, drain.ErrStopping) {
		// A stop does all that a drain does, as when a preStop hook overruns.
		return n.awaitEnd(ctx, r.timeoutOr(-1))
	}
	report := n.reportOf(unwound)
	report.WaitingFor = n.life.Status().WaitingFor
	return report, err
}

// unfinished makes a report of a timeout, and passes any other error on.
func (n *node) unfinished(err error) (Report, error) {
	if wire.AsError(err).Code != wire.Timeout {
		return Report{}, err
	}
	report := n.emptyReport()
	report.ExitCode, report.Error = ExitAbandoned, err.Error()
	return report, nil
}

func (n *node) resume(ctx context.Context, r timeoutRequest) (Report, error) {
	if n.Settings.StandbyWarm && n.isBackup() {
		return Report{}, wire.Errorf(wire.Conflict, "this server is a backup, and is resumed when it becomes the live one")
	}
	if n.lease.takeOver(true) {
		return Report{}, wire.Errorf(wire.Unavailable, "the cluster has no quorum; the server will resume once it has")
	}
	if n.life.State() == drain.Starting {
		// The actions have a budget, but they may first wait for the app.
		limit := cmp.Or(r.timeoutOr(0), n.Settings.StartTimeout)
		var cancel context.CancelFunc
		ctx, cancel = withLimit(ctx, limit, wire.Errorf(wire.Timeout, "the app is not ready after %s; the server will resume once it is", limit))
		defer cancel()
	}
	resumed, err := n.life.Resume(ctx, r.timeout())
	if err != nil {
		return n.unfinished(err)
	}
	return n.reportOf(resumed), nil
}

func (n *node) stopAndWait(ctx context.Context, r timeoutRequest) (Report, error) {
	n.stop("asked through the API", r.timeout())
	return n.awaitEnd(ctx, -1)
}

// awaitEnd returns the final report, unless the caller's own limit is shorter.
func (n *node) awaitEnd(ctx context.Context, limit time.Duration) (Report, error) {
	ctx, cancel := withLimit(ctx, limit, drain.ErrStopping)
	defer cancel()
	select {
	case <-n.done:
		return n.report, nil
	case <-ctx.Done():
		return Report{}, context.Cause(ctx)
	}
}
