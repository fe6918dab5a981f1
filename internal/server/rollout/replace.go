package rollout

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
)

const releaseRetry = 250 * time.Millisecond

type sessionEnder interface {
	EndSessions(context.Context) error
}

// replace removes the old app for a new one. It returns false if a stop has taken over.
func (r *Rollout) replace(ctx context.Context, run *app.Run, next *order, watched <-chan struct{}, sessions sessionEnder) bool {
	ctx, cancel := wait.Until(ctx, r.Serving.UntilStop().Done(), drain.ErrStopping)
	defer cancel()
	released := make(chan error, 1)
	go func() { // as in a stop, its locks do not wait for the hooks
		<-watched
		released <- releaseWhen(ctx, run.Empty(), sessions, r.Log)
	}()

	unwound, err := r.recycle(next)
	if next.stopped != nil {
		next.stopped <- outcome{unwound, err}
	}
	if err != nil {
		return false
	}
	// Whatever follows, no later report has what this one abandoned.
	defer func() { r.View.Report(unwound).Log(r.Log, "the old app has gone") }()
	// An app that exited just before the order has begun a stop, which needs its exit code.
	if !r.awaitRelease(run, released) || r.Serving.Stopping() {
		return false
	}
	r.App.Clear()
	return true
}

func (r *Rollout) recycle(next *order) (drain.Report, error) {
	r.App.BeginReplace()
	keepDrained := next.keepDrained && r.Life.Drained() && !r.Serving.State().ResumeWithQuorum
	r.Serving.Handle(serving.Restarting{Drained: keepDrained})
	defer r.Serving.Handle(serving.Restarting{})
	// The quorum may go or return while the old app stops.
	staySuspended := func() bool { return keepDrained || !r.Serving.State().MayServe() }
	if !staySuspended() {
		r.Gates.QueueFor(-1)
	}
	unwound, err := r.Life.Recycle(next.timeout, staySuspended)
	if err != nil || staySuspended() {
		r.Gates.StopQueueing()
	} else {
		r.Gates.QueueFor(r.Settings.StartTimeout)
	}
	return unwound, err
}

// releaseWhen ends an old app's sessions once none of its processes is left to
// rely on their locks. It tries until ctx ends.
func releaseWhen(ctx context.Context, empty <-chan struct{}, sessions sessionEnder, log *slog.Logger) error {
	if !wait.For(ctx, empty) {
		return context.Cause(ctx)
	}
	for first := true; ; first = false {
		err := sessions.EndSessions(ctx)
		if err != nil && first && ctx.Err() == nil {
			log.Warn("cannot end the old app's sessions; trying again", "error", err)
		}
		if err == nil || !wait.Sleep(ctx, releaseRetry) {
			return err
		}
	}
}

// awaitRelease keeps a new app from starting beside the old one's processes or
// behind its locks. It returns false if a stop takes over, as one does after
// --start-timeout.
func (r *Rollout) awaitRelease(run *app.Run, released <-chan error) bool {
	limit := r.Settings.StartTimeout
	if limit >= 0 {
		limit = max(limit, r.Settings.CleanupTimeout)
	}
	ctx, cancel := wait.WithLimit(context.Background(), limit, nil)
	defer cancel()
	defer r.Progress.Clear(progress.Ready)
	if run.HasSurvivors() {
		r.Progress.WaitFor(progress.Ready, "the old app to die: "+run.ProcessNames())
	} else {
		r.Progress.Set(progress.Ready, 1, "waiting for the old app's sessions to end")
	}
	select {
	case err := <-released:
		return err == nil
	case <-ctx.Done():
	}
	if run.HasSurvivors() {
		r.Serving.Stop(fmt.Sprintf("the old app is still alive %s after SIGKILL", limit), nil)
	} else {
		r.Serving.Fail(fmt.Errorf("cannot restart: the old app's sessions did not end within %s", limit))
	}
	return false
}
