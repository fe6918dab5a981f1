package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

// sharedHooks returns the hooks below the app, which are pushed once the shared
// state is open, in the order of pushing.
func (n *node) sharedHooks(s *config.Settings) (hooks []drain.Hook) {
	if s.Clustered() && slices.ContainsFunc(s.Gates, isHTTP) {
		hooks = append(hooks, n.longLivedHook("handed-over sessions", drain.Last, &n.handedOverSessions), n.handedOverHook())
	}
	if s.Clustered() {
		hooks = append(hooks, drain.Hook{Name: "cluster", Layer: drain.Cleanup, Essential: true, Suspend: n.leaveCluster})
	}
	if s.HasDirectory() {
		hooks = append(hooks, drain.Hook{Name: "directory", Layer: drain.Cleanup, Essential: true, Suspend: n.closeDirectory})
	}
	if !s.Locator {
		hooks = append(hooks, drain.Hook{Name: "locks", Layer: drain.Cleanup, Essential: true, Suspend: n.releaseLocks})
	}
	return hooks
}

// stack returns the hooks from the app up, in the order of pushing.
func (n *node) stack() []drain.Hook {
	if n.Settings.Locator {
		return []drain.Hook{{Name: "servers", Layer: drain.App, Essential: true, Suspend: n.awaitStoppingServers}, n.jobs.hook(n.Log)}
	}
	hooks := []drain.Hook{{Name: "app", Layer: drain.App, Essential: true, Suspend: inTurn(n.reportCasualties, n.stopApp)}, n.transactionsHook(), n.jobs.hook(n.Log)}
	if n.Settings.StickyCookie != "" {
		// Closing a sticky session must not cut the request that it is making.
		hooks = append(hooks, n.stickyRequests.Hook("sticky requests", drain.InFlight))
	}
	hooks = append(hooks, n.sessionsHook())
	for _, hook := range n.Settings.Hooks {
		if built, ok := n.userHook(hook); ok {
			hooks = append(hooks, built)
		}
	}
	if n.Settings.StartsSuspended() {
		n.requests.Refuse()
		n.sessions.Refuse()
		n.transactions.Refuse()
	}
	if len(n.Settings.Gates) == 0 {
		return hooks
	}
	return append(hooks, n.gatesHook())
}

// inTurn runs actions one after another, each even if an earlier one failed.
func inTurn(actions ...drain.Action) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		var failures []error
		for _, action := range actions {
			if action == nil {
				continue
			}
			if err := action(ctx, step); err != nil && !errors.Is(errors.Join(failures...), err) {
				failures = append(failures, err)
			}
		}
		return errors.Join(failures...)
	}
}

func (n *node) gatesHook() drain.Hook {
	setLeaving := func(leaving bool) drain.Action {
		return func(context.Context, *drain.Step) error {
			for _, g := range n.gates {
				g.SetLeaving(leaving)
			}
			return nil
		}
	}
	hook := n.requests.Hook("gates", drain.Entrance)
	hook.PreSuspend = inTurn(hook.PreSuspend, setLeaving(true))
	hook.Resume = inTurn(setLeaving(false), hook.Resume)
	return hook
}

func (n *node) sessionsHook() drain.Hook {
	hook := n.longLivedHook("sessions", drain.InFlight, &n.sessions)
	hook.Resume = inTurn(hook.Resume, func(context.Context, *drain.Step) error {
		if n.keepSessions != nil {
			n.keepSessions()
			n.keepSessions = nil
		}
		return nil
	})
	return hook
}

// longLivedHook has a limit of its own, so that an idle WebSocket cannot use up
// the time that transactions and the app need.
func (n *node) longLivedHook(name string, layer drain.Layer, sessions *drain.Ledger) drain.Hook {
	hook := sessions.Hook(name, layer)
	chosen := n.Settings.Given("session-timeout")
	if !chosen {
		hook.Share = 0.5
	} else if limit := n.Settings.SessionTimeout; limit >= 0 {
		hook.Timeout = max(limit, time.Nanosecond)
	}
	wait := sessions.Wait
	if layer > drain.App {
		wait = n.whileAppLives(wait)
	}
	hook.Suspend = func(ctx context.Context, step *drain.Step) error {
		sessions.Record()
		sessions.Refuse()
		err := wait(ctx, step)
		if err == nil || errors.Is(err, drain.ErrResumed) {
			sessions.Settle(step)
			return err
		}
		n.Log.Info("closing long-lived sessions", "count", sessions.Len(), "reason", err)
		if chosen && errors.Is(err, drain.ErrHookTimeout) {
			sessions.Waive()
			err = nil
		}
		sessions.Settle(step)
		return errors.Join(err, n.closeSessions(sessions))
	}
	return hook
}

func (n *node) closeSessions(sessions *drain.Ledger) (err error) {
	for _, g := range n.gates {
		g.CloseSessions(sessions)
	}
	if sessions != &n.sessions {
		return nil
	}
	n.sticky.Close()
	ctx, cancel := context.WithTimeout(context.Background(), n.Settings.CleanupTimeout)
	defer cancel()
	n.keepSessions, err = n.store.EndIdleSessions(ctx)
	return err
}
