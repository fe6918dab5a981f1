package rollout

import (
	"context"
	"errors"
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

var errSurvivors = errors.New("the old app is still alive")

type sessionEnder interface {
	EndSessions(context.Context) error
}

// replace removes the old app for a new one. It returns false if a stop has taken over.
func (r *runner) replace(ctx context.Context, run *app.Run, next *order, watched <-chan struct{}) bool {
	ctx, cancel := wait.Until(ctx, r.server.Serving.UntilStop().Done(), drain.ErrStopping)
	defer cancel()
	released := make(chan error, 1)
	go func() { // as in a stop, its locks do not wait for the hooks
		<-watched
		released <- releaseWhen(ctx, run.Empty(), r.sessions, r.Log)
	}()

	unwound, err := r.recycle(next)
	if err != nil {
		return false
	}
	// Whatever follows, no later report has what this one abandoned.
	defer func() { r.server.View.Report(unwound).Log(r.Log, "the old app has gone") }()
	if err := r.awaitRelease(run, released); errors.Is(err, errSurvivors) {
		r.server.Serving.Stop(err.Error(), nil)
	} else if err != nil && ctx.Err() == nil {
		r.server.Serving.Fail(fmt.Errorf("cannot restart: %w", err))
	}
	// An app that exited just before the order has begun a stop, which needs its exit code.
	if r.App.Stopping() {
		return false
	}
	r.App.Clear()
	return true
}

func (r *runner) recycle(next *order) (drain.Report, error) {
	control := r.server.Serving
	r.App.BeginReplace()
	keepDrained := next.keepDrained && r.Life.Drained() && !control.State().ResumeWithQuorum
	control.Handle(serving.Restarting{Drained: keepDrained})
	defer control.Handle(serving.Restarting{})
	// The quorum may go or return while the old app stops.
	staySuspended := func() bool { return keepDrained || !control.State().MayServe() }
	if !staySuspended() && r.isLive() {
		r.Gates.QueueFor(-1)
	}
	unwound, err := r.Life.Recycle(next.timeout, staySuspended)
	switch {
	case !r.isLive():
	case err != nil || staySuspended():
		r.Gates.StopQueueing()
	case r.server.undecided() == nil: // a deploy may need a second start
		r.Gates.QueueFor(r.Settings.Now().StartTimeout)
	}
	if next.release != nil {
		r.App.SetRelease(*next.release)
	}
	if next.stopped != nil {
		next.stopped <- outcome{unwound, err}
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
// behind its locks. It gives up after --start-timeout.
func (r *runner) awaitRelease(run *app.Run, released <-chan error) error {
	limit := r.Settings.Now().StartTimeout
	if limit >= 0 {
		limit = max(limit, r.Settings.Now().CleanupTimeout)
	}
	ctx, cancel := wait.WithLimit(context.Background(), limit, nil)
	defer cancel()
	defer r.server.Progress.Clear(progress.Ready)
	if run.HasSurvivors() {
		r.server.Progress.WaitFor(progress.Ready, "the old app to die: "+run.ProcessNames())
	} else {
		r.server.Progress.Set(progress.Ready, 1, "waiting for the old app's sessions to end")
	}
	select {
	case err := <-released:
		return err
	case <-ctx.Done():
	}
	if run.HasSurvivors() {
		return fmt.Errorf("%w %s after SIGKILL", errSurvivors, limit)
	}
	return fmt.Errorf("the old app's sessions did not end within %s", limit)
}
