package hooks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
)

var errSurvivorsHoldLocks = errors.New("a process of the app is still alive, so its locks are not given up")

// BelowApp returns the hooks of the shared state, in the order of pushing.
func (s *Stack) BelowApp(state *shared.State) (hooks []drain.Hook) {
	cleanup := func(name string, action drain.Action) {
		hooks = append(hooks, drain.Hook{Name: name, Layer: drain.Cleanup, Essential: true, Suspend: action})
	}
	settings := state.Settings
	if settings.Clustered() && settings.HasHTTPGate() {
		hooks = append(hooks, s.longLivedHook("handed-over sessions", drain.Last, &s.Gates.HandedOverSessions), s.handedOverHook())
	}
	if settings.Clustered() {
		cleanup("cluster", s.unlessSurvivors(state.Member.LeaveCleanly))
	}
	if settings.HasDirectory() {
		cleanup("directory", func(ctx context.Context, step *drain.Step) error {
			limit := time.Duration(-1)
			if left := step.TimeLeft(); settings.Clustered() && left > 0 {
				limit = left / 3 // a Redis that is silent must leave time for leaving the cluster
			}
			ctx, cancel := wait.WithLimit(ctx, limit, nil)
			defer cancel()
			return state.CloseDirectory(ctx)
		})
	}
	if !settings.Locator {
		cleanup("locks", s.withLastPolls(s.unlessSurvivors(func(ctx context.Context, _ *drain.Step) error { return state.Store.EndSessions(ctx) })))
	}
	return hooks
}

// unlessSurvivors is for an action that frees the app's locks.
func (s *Stack) unlessSurvivors(action drain.Action) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		if s.Apps.HasSurvivors() {
			return errSurvivorsHoldLocks
		}
		return action(ctx, step)
	}
}

// withLastPolls is for an action that runs once the tree is empty. Only then is
// it certain what is left in doubt.
func (s *Stack) withLastPolls(action drain.Action) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		var polling sync.WaitGroup
		defer polling.Wait()
		for _, poll := range s.Polls.InDoubt() {
			polling.Go(func() { poll.PollAfterExit(ctx) })
		}
		return action(ctx, step)
	}
}

// handedOverHook comes last, since these requests need nothing of this server
// but its sockets.
func (s *Stack) handedOverHook() drain.Hook {
	hook := s.Gates.HandedOver.Hook("handed-over requests", drain.Last)
	hook.Suspend = inTurn(do(s.Gates.HandedOver.Record), do(s.Gates.StopListening), hook.Suspend)
	return hook
}
