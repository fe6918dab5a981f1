package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
)

// listedTimeout bounds the wait for a status to pass through the log.
const listedTimeout = 5 * time.Second

// AwaitTurn returns once this server may become unready and leave enough ready.
// The cluster then already counts it as unready.
func (r *Rollout) AwaitTurn(ctx context.Context, request Request, limit time.Duration) error {
	minReady := r.Settings.Now().MinReady
	if request.MinReady != nil {
		minReady = int(*request.MinReady)
	}
	if minReady == 0 || !r.Apps.Live().Ready() {
		return nil
	}
	member := r.Shared.Member()
	if member == nil {
		return wire.Errorf(wire.Conflict, "--min-ready is %d, and this server is in no cluster", minReady)
	}
	// A member that the log does not have as ready would yield unchecked.
	r.awaitListedAsReady(ctx)
	defer r.Progress.Clear(progress.Turn)
	waiting, cancel := wait.WithLimit(ctx, limit, nil)
	defer cancel()
	for {
		_, changed := member.Members()
		err := member.Yield(ctx, minReady)
		if err == nil || r.Serving.Stopping() {
			return nil
		} else if wire.AsError(err).Code != wire.Conflict {
			r.Serving.PublishStatus() // the yield may yet be applied
			return err
		}
		r.Progress.WaitFor(progress.Turn, "its turn: "+err.Error())
		select {
		case <-changed:
		case <-waiting.Done():
			return wire.Errorf(wire.Timeout, "its turn did not come within %s, so the server is still taking work: %v", limit, err)
		}
	}
}

// awaitListedAsReady waits until the others can know that this server is ready.
func (r *Rollout) awaitListedAsReady(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, listedTimeout)
	defer cancel()
	for member := r.Shared.Member(); member != nil && r.Apps.Live().Ready() && ctx.Err() == nil; {
		members, changed := member.Members()
		if slices.ContainsFunc(members, func(m roster.Member) bool { return member.IsSelf(m) && m.Status == roster.Ready }) {
			return
		}
		wait.For(ctx, changed)
	}
}
