package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

// orderTimeout covers the moment between an app's start and its first
// readiness for an order.
const orderTimeout = 250 * time.Millisecond

// Timeout is the field of a request that replaces the configured timeout.
type Timeout struct {
	Timeout *wire.Duration `json:"timeout,omitempty"`
}

// Asked is nil if the request has none.
func (t Timeout) Asked() *time.Duration { return (*time.Duration)(t.Timeout) }

// Or returns otherwise if the request has none.
func (t Timeout) Or(otherwise time.Duration) time.Duration { return *cmp.Or(t.Asked(), &otherwise) }

// A Request is for a drain or a restart.
type Request struct {
	Timeout
	MinReady *uint16 `json:"min_ready,omitempty"`
}

// Restart restarts this server's app. It goes on to its end even if ctx does not.
func (r *Rollout) Restart(ctx context.Context, request Request, keepDrained bool) (report.Report, error) {
	s, began := r.Settings, time.Now()
	if s.Locator {
		return report.Report{}, wire.Errorf(wire.Conflict, "a locator has no app to restart; --cluster restarts the servers")
	}
	defer r.Notifier.Reloading()()
	anothersRestart := s.Timeout + s.StartTimeout
	if s.Timeout < 0 || s.StartTimeout < 0 {
		anothersRestart = -1
	}
	if err := r.AwaitTurn(ctx, request, request.Or(anothersRestart)); err != nil {
		return r.View.Unfinished(err)
	}
	stopped := make(chan outcome, 1)
	select {
	case r.orders <- &order{timeout: request.Asked(), keepDrained: keepDrained, stopped: stopped}:
	case <-time.After(orderTimeout):
		r.Serving.PublishStatus()
		return report.Report{}, wire.Errorf(wire.Conflict, "there is no app to restart now: it has not been started, or is already stopping or restarting")
	}
	first := <-stopped
	if first.err != nil {
		return report.Report{}, first.err
	}
	result, err := r.awaitNewApp(ctx, first.report, cmp.Or(request.Or(0), s.StartTimeout))
	result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	return result, err
}

// awaitNewApp completes a restart's report with what becomes of the new app.
func (r *Rollout) awaitNewApp(ctx context.Context, unwound drain.Report, limit time.Duration) (report.Report, error) {
	late := fmt.Errorf("the app is not ready %s after its start", limit)
	ctx, cancel := wait.WithLimit(ctx, limit, late)
	defer cancel()
	resumed, err := r.Life.AwaitRest(ctx)
	for _, hook := range resumed.Hooks {
		// One that is to stay suspended leaves its hooks pending.
		if hook.Result != drain.OK && hook.Result != drain.Pending {
			hook.Name += " (resume)"
			unwound.Hooks = append(unwound.Hooks, hook)
		}
	}
	result := r.View.Report(unwound)
	switch failure := r.Serving.State().Failure; {
	case err == nil:
		r.awaitListedAsReady(ctx)
		return result, nil
	case errors.Is(err, late):
		result.Error = late.Error()
		if w := r.View.Status().WaitingFor; w != nil {
			result.Error += "; still " + w.Text
		}
	case failure != nil:
		result.Error = failure.Error()
	case errors.Is(err, drain.ErrRestarting) && r.lastExit.Load() >= 0,
		errors.Is(err, drain.ErrStopping) && !r.App.StopDecidesExit():
		result.Error = fmt.Sprintf("the app exited with code %d before it was ready", r.lastExit.Load())
	default:
		return report.Report{}, err
	}
	result.ExitCode = report.ExitAbandoned
	return result, nil
}
