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

var (
	errLocator   = wire.Errorf(wire.Conflict, "a locator has no app; with --cluster, this goes to the servers")
	errDeploying = wire.Errorf(wire.Conflict, "a deploy is under way")
)

// Restart restarts this server's app. It goes on to its end even if ctx does not.
func (r *Rollout) Restart(ctx context.Context, request Request, keepDrained bool) (report.Report, error) {
	began, refused := time.Now(), r.Gates.Refused()
	if r.Settings.Locator {
		return report.Report{}, errLocator
	}
	defer r.Notifier.Reloading()()
	if err := r.awaitTurnToRestart(ctx, request); err != nil {
		return r.View.Unfinished(err)
	}
	live := r.live()
	last := live.App.Release()
	next, linked := last, r.refreshed(last)
	if !last.Pinned {
		next = linked
	}
	asked := &order{timeout: request.Asked(), keepDrained: keepDrained, release: &next, start: newStart()}
	if r.isDeploying() {
		r.Serving.PublishStatus()
		return report.Report{}, errDeploying
	}
	unwound, err := live.give(asked, "asked through the API")
	if err != nil {
		return report.Report{}, err
	}
	r.noteChange(last, next)
	result, err := live.awaitNewApp(ctx, asked.start, unwound, cmp.Or(request.Or(0), r.Settings.Now().StartTimeout))
	if result.Complete(began, r.Gates.Refused()-refused); !next.Is(linked) {
		result.Notes = append(result.Notes, notePinned)
	}
	return result, err
}

func (r *Rollout) awaitTurnToRestart(ctx context.Context, request Request) error {
	s := r.Settings.Now()
	anothersRestart := s.Timeout + s.StartTimeout
	if s.Timeout < 0 || s.StartTimeout < 0 {
		anothersRestart = -1
	}
	return r.AwaitTurn(ctx, request, request.Or(anothersRestart))
}

// give returns once the old app has been stopped for o.
func (r *runner) give(o *order, reason string) (drain.Report, error) {
	stopped := make(chan outcome, 1)
	o.stopped = stopped
	for patient := true; patient; patient = r.recovering.Load() && !r.App.Stopping() {
		select {
		case r.orders <- o:
			r.Log.Info("restarting", "reason", reason)
			first := <-stopped
			return first.report, first.err
		case <-time.After(orderTimeout):
		}
	}
	r.server.Serving.PublishStatus()
	return drain.Report{}, wire.Errorf(wire.Conflict, "there is no app to restart now: it has not been started, or is already stopping or restarting")
}

// awaitNewApp completes a restart's report with what becomes of the new app.
func (r *runner) awaitNewApp(ctx context.Context, start *start, unwound drain.Report, limit time.Duration) (report.Report, error) {
	late := errLate(limit)
	ctx, cancel := wait.WithLimit(ctx, limit, late)
	defer cancel()
	ctx, cancel = wait.Until(ctx, start.failed.Done(), nil)
	defer cancel()
	resumed, err := r.Life.AwaitRest(ctx)
	unwound.Hooks = append(unwound.Hooks, failedResumes(resumed)...)
	result := r.server.View.Report(unwound)
	switch failure := cmp.Or(r.server.Serving.State().Failure, context.Cause(start.failed)); {
	case err == nil:
		r.server.awaitListedAsReady(ctx)
		return result, nil
	case errors.Is(err, late):
		result.Error = r.server.explain(late).Error()
	case failure != nil:
		result.Error = failure.Error()
	default:
		return report.Report{}, err
	}
	result.ExitCode = report.ExitAbandoned
	return result, nil
}

func errLate(limit time.Duration) error {
	return fmt.Errorf("the app is not ready %s after its start", limit)
}

// explain adds what the server is waiting for.
func (r *Rollout) explain(late error) error {
	if w := r.View.Status().WaitingFor; w != nil {
		return fmt.Errorf("%w; still %s", late, w.Text)
	}
	return late
}

func failedResumes(resumed drain.Report) (failed []drain.HookReport) {
	for _, hook := range resumed.Hooks {
		// One that is to stay suspended leaves its hooks pending.
		if hook.Result != drain.OK && hook.Result != drain.Pending {
			hook.Name += " (resume)"
			failed = append(failed, hook)
		}
	}
	return failed
}
