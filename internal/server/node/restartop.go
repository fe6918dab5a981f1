package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

type restartRequest struct {
	drainRequest
	Cluster bool `json:"cluster,omitempty"`
}

func (n *node) restart(ctx context.Context, r restartRequest) (Report, error) {
	if r.Cluster && n.clustered() {
		return n.restartCluster(ctx, r.drainRequest)
	}
	return n.restartHere(ctx, r.drainRequest, false)
}

// restartHere goes on to its end even if ctx does not.
func (n *node) restartHere(ctx context.Context, r drainRequest, keepDrained bool) (Report, error) {
	s, began := n.Settings, time.Now()
	if s.Locator {
		return Report{}, wire.Errorf(wire.Conflict, "a locator has no app to restart; --cluster restarts the servers")
	}
	defer n.notifier.Reloading()()
	anothersRestart := s.Timeout + s.StartTimeout
	if s.Timeout < 0 || s.StartTimeout < 0 {
		anothersRestart = -1
	}
	if err := n.awaitTurn(ctx, r, r.timeoutOr(anothersRestart)); err != nil {
		return n.unfinished(err)
	}
	unwound := make(chan unwinding, 1)
	select {
	case n.restarts.orders <- &restartOrder{timeout: r.timeout(), keepDrained: keepDrained, unwound: unwound}:
	case <-time.After(orderPatience):
		n.publishStatus()
		return Report{}, wire.Errorf(wire.Conflict, "there is no app to restart now: it has not been started, or is already stopping or restarting")
	}
	first := <-unwound
	if first.err != nil {
		return Report{}, first.err
	}
	startTimeout := s.StartTimeout
	if asked := r.timeoutOr(0); asked != 0 {
		startTimeout = asked
	}
	report, err := n.awaitReturn(ctx, first.report, startTimeout)
	report.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	return report, err
}

// awaitReturn completes a restart's report with what becomes of the new app.
func (n *node) awaitReturn(ctx context.Context, unwound drain.Report, limit time.Duration) (Report, error) {
	late := fmt.Errorf("the app is not ready %s after its start", limit)
	ctx, cancel := withLimit(ctx, limit, late)
	defer cancel()
	resumed, err := n.life.AwaitRest(ctx)
	for _, hook := range resumed.Hooks {
		// One that is to stay suspended leaves its hooks pending.
		if hook.Result != drain.OK && hook.Result != drain.Pending {
			hook.Name += " (resume)"
			unwound.Hooks = append(unwound.Hooks, hook)
		}
	}
	report := n.reportOf(unwound)
	switch {
	case err == nil:
		n.awaitKnownReady(ctx)
		return report, nil
	case errors.Is(err, late):
		report.Error = late.Error()
		if w := n.status().WaitingFor; w != nil {
			report.Error += "; still " + w.Text
		}
	case n.ownFailure() != nil:
		report.Error = n.ownFailure().Error()
	case errors.Is(err, drain.ErrRestarting) && n.restarts.lastExit.Load() >= 0,
		errors.Is(err, drain.ErrStopping) && !n.app.stopWasRequested():
		report.Error = fmt.Sprintf("the app exited with code %d before it was ready", n.restarts.lastExit.Load())
	default:
		return Report{}, err
	}
	report.ExitCode = ExitAbandoned
	return report, nil
}
