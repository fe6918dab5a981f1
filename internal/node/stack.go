package node

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// stack returns the hooks that exist from the start, in the order of pushing.
func (n *node) stack() []drain.Hook {
	var hooks []drain.Hook
	if n.Settings.Cluster.Locking != "local" {
		hooks = append(hooks, drain.Hook{Name: "cluster", Layer: drain.Cleanup, Essential: true, Suspend: n.leaveCluster})
	}
	if n.Settings.Locator {
		return append(hooks, drain.Hook{Name: "servers", Layer: drain.App, Essential: true, Suspend: n.awaitStoppingServers})
	}
	hooks = append(hooks,
		drain.Hook{Name: "locks", Layer: drain.Cleanup, Essential: true, Suspend: n.releaseLocks},
		drain.Hook{Name: "app", Layer: drain.App, Essential: true, Suspend: n.stopApp},
		n.transactionsHook(),
		n.sessionsHook(),
	)
	for _, hook := range n.Settings.Hooks {
		if built, ok := n.userHook(hook); ok {
			hooks = append(hooks, built)
		}
	}
	if n.Settings.StartSuspended {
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

// sessionsHook has a limit of its own, so that an idle WebSocket cannot use up
// the time that transactions and the app need.
func (n *node) sessionsHook() drain.Hook {
	hook := n.sessions.Hook("sessions", drain.InFlight)
	chosen := n.Settings.Given("session-timeout")
	if !chosen {
		hook.Share = 0.5
	} else if limit := n.Settings.SessionTimeout; limit >= 0 {
		hook.Timeout = max(limit, time.Nanosecond)
	}
	hook.Suspend = func(ctx context.Context, step *drain.Step) error {
		err := n.sessions.Wait(ctx, step)
		if err == nil || errors.Is(err, drain.ErrResumed) {
			n.sessions.Settle(step)
			return err
		}
		n.Log.Info("closing long-lived sessions", "count", n.sessions.Len(), "reason", err)
		if chosen && errors.Is(err, drain.ErrHookTimeout) {
			n.sessions.Waive()
			err = nil
		}
		n.sessions.Settle(step)
		return errors.Join(err, n.closeSessions())
	}
	return hook
}

func (n *node) closeSessions() error {
	for _, g := range n.gates {
		g.CloseSessions(&n.sessions)
	}
	ctx, cancel := context.WithTimeout(context.Background(), n.Settings.CleanupTimeout)
	defer cancel()
	return n.store.EndInteractiveSessions(ctx)
}
