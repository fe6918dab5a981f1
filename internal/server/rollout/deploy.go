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
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

// A SwitchRequest has what a deploy and a rollback share.
type SwitchRequest struct {
	Request
	StartTimeout *wire.Duration `json:"start_timeout,omitempty"`
	VerifyFor    *wire.Duration `json:"verify_for,omitempty"`
}

// A DeployRequest names the new release by what differs from the live one.
type DeployRequest struct {
	SwitchRequest
	Command    []string `json:"command,omitempty"`
	AppVersion string   `json:"app_version,omitempty"`
	Accepts    []string `json:"accept_version,omitempty"`
}

// An Assignment is one server's part in a deploy.
type Assignment struct {
	DeployRequest
	// Rollback deploys the previous release. Undo does too, and forgets the one that it replaces.
	Rollback bool `json:"rollback,omitempty"`
	Undo     bool `json:"undo,omitempty"`
}

// A deployment is one deploy on this server.
type deployment struct {
	*Rollout
	request    Assignment
	last, next app.Release
	// untilStop ends when the server's stop begins.
	untilStop context.Context
	// isLive says that next has taken over, for good. It is set by decide.
	isLive bool
	// unwound adds up the stops of apps.
	unwound drain.Report
}

// A setback is a failure that the report tells, unlike a request that was refused or overtaken.
type setback struct{ error }

func isSetback(err error) bool {
	_, is := errors.AsType[setback](err)
	return is
}

// Deploy replaces this server's release. It goes on to its end even if ctx does not.
func (r *Rollout) Deploy(ctx context.Context, a Assignment) (report.Report, error) {
	began, refused := time.Now(), r.Gates.Refused()
	end, err := r.beginDeploy()
	if err != nil {
		return report.Report{}, err
	}
	defer end()
	d := &deployment{Rollout: r, request: a, last: r.live().App.Release(), unwound: r.View.EmptyReport().Report}
	var cancel context.CancelFunc
	d.untilStop, cancel = wait.Until(context.Background(), r.Serving.UntilStop().Done(), drain.ErrStopping)
	defer cancel()
	if d.next, err = r.choose(a, d.last); err == nil {
		err = d.carryOut(ctx)
	} else if !isSetback(err) {
		return report.Report{}, err // it has named no release
	}
	d.decide(false) // unless it has
	if err != nil && !isSetback(err) && wire.AsError(err).Code != wire.Timeout {
		return report.Report{}, err
	}
	result := r.View.Report(d.unwound)
	result.Complete(began, r.Gates.Refused()-refused)
	result.Deploy = &report.Deploy{Live: d.isLive, Changed: !d.last.Is(d.next)}
	if err != nil {
		r.Log.Warn("the deploy has failed", "error", err)
		result.Error, result.ExitCode = err.Error(), report.ExitAbandoned
	}
	if !r.lasts(r.live().App.Release()) {
		result.Notes = append(result.Notes, noteNotLasting)
	}
	return result, nil
}

func (r *Rollout) beginDeploy() (end func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch others := r.Apps.Others(); {
	case r.Settings.Locator:
		return nil, errLocator
	case r.Serving.Stopping():
		return nil, drain.ErrStopping
	case r.deploying:
		return nil, errDeploying
	case len(others) > 0:
		return nil, wire.Errorf(wire.Conflict, "processes or sessions of the app in slot %d have not ended yet", others[0].Settings.Slot)
	}
	r.deploying, r.decided = true, make(chan struct{})
	reloaded := r.Notifier.Reloading()
	return func() {
		reloaded()
		r.releaseApps()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.deploying = false
	}, nil
}

// releaseApps has an exit or an illness dealt with as at any other time.
func (r *Rollout) releaseApps() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.decided != nil {
		close(r.decided)
		r.decided = nil
	}
}

// decide settles which release is live. Only its first call counts, and an app that
// has lost must be stopping by then.
func (d *deployment) decide(isLive bool) {
	if d.undecided() == nil {
		return
	}
	if d.isLive = isLive; isLive {
		d.record(d.request, d.last, d.next)
	} else {
		slot := d.live().App
		slot.SetRelease(slot.Release().Pin())
	}
	d.releaseApps()
}

// lateFailure is a failure of the new app since the decision for it, or else err.
func lateFailure(start *start, err error) error {
	if why := context.Cause(start.failed); why != nil {
		return setback{fmt.Errorf("%w, when the new app had the work and it was too late to go back", why)}
	}
	return err
}

func (d *deployment) carryOut(ctx context.Context) error {
	live := d.live()
	beside := d.Settings.SideBySide() && live.Life.State() == drain.Running
	if err := d.next.Check(live.Settings.Expand); err != nil {
		return setback{err}
	}
	if !beside {
		if err := d.awaitTurnToRestart(ctx, d.request.Request); err != nil {
			return err
		}
		defer d.Serving.PublishStatus()
	}
	if err := d.announceVersion(beside); err != nil {
		return err
	}
	defer d.restoreVersion()
	if beside {
		return d.sideBySide(live)
	}
	if live.Life.State() == drain.Standby {
		// It has no app, and will start this one, unless its turn has come just now.
		if live.App.SetRelease(d.next); live.Life.State() == drain.Standby {
			d.decide(true)
			return nil
		}
		live.App.SetRelease(d.last)
	}
	return d.inPlace(live)
}

// awaitReady returns once a new app has passed its check and has been resumed.
func (d *deployment) awaitReady(ctx context.Context, r *runner, start *start) error {
	limit := cmp.Or(time.Duration(*cmp.Or(d.request.StartTimeout, new(wire.Duration))), d.Settings.Now().StartTimeout)
	late := errLate(limit)
	ctx, cancel := wait.WithLimit(ctx, limit, late)
	defer cancel()
	ctx, cancel = wait.Until(ctx, start.failed.Done(), nil)
	defer cancel()
	var resumed drain.Report
	if wait.For(ctx, start.ready) {
		resumed, _ = r.Life.AwaitRest(ctx) // a drain that overtakes the resume finds no fault with the app
	}
	switch failed := failedResumes(resumed); {
	case start.failed.Err() != nil:
		return setback{context.Cause(start.failed)}
	case errors.Is(context.Cause(ctx), late):
		return setback{d.explain(late)}
	case len(failed) > 0:
		return setback{fmt.Errorf("hook %s: %s", failed[0].Name, failed[0].Error)}
	}
	return context.Cause(ctx)
}

func (d *deployment) verifyTime() time.Duration {
	return time.Duration(*cmp.Or(d.request.VerifyFor, new(wire.Duration(d.Settings.Now().VerifyFor))))
}

// verify fails if the new app, which has the work, dies or falls ill too soon. It ends with ctx.
func (d *deployment) verify(ctx context.Context, start *start) error {
	if limit := d.verifyTime(); limit > 0 {
		d.Progress.WaitFor(progress.Verify, fmt.Sprintf("the new app to stay healthy for %s", limit))
		defer d.Progress.Clear(progress.Verify)
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		wait.For(ctx, start.failed.Done())
	}
	if why := context.Cause(start.failed); why != nil {
		return setback{why}
	}
	return nil
}

// add joins the report of one app's stop to the deploy's.
func (d *deployment) add(stop drain.Report, suffix string) {
	for _, hook := range stop.Hooks {
		hook.Name += suffix
		d.unwound.Hooks = append(d.unwound.Hooks, hook)
	}
	d.unwound.Finished += stop.Finished
	d.unwound.Abandoned = append(d.unwound.Abandoned, stop.Abandoned...)
	d.unwound.Notes = append(d.unwound.Notes, stop.Notes...)
	d.unwound.Timeout = stop.Timeout
}
