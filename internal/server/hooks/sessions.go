package hooks

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

func (s *Stack) sessionsHook() drain.Hook {
	hook := s.longLivedHook("sessions", drain.InFlight, &s.Work.Sessions)
	hook.Resume = inTurn(hook.Resume, do(func() {
		if s.keepSessions != nil {
			s.keepSessions()
			s.keepSessions = nil
		}
	}))
	return hook
}

// longLivedHook has a limit of its own, so that an idle WebSocket cannot use up
// the time that transactions and the app need.
func (s *Stack) longLivedHook(name string, layer drain.Layer, ledger *drain.Ledger) drain.Hook {
	hook := ledger.Hook(name, layer)
	chosen := s.Settings.Given("session-timeout")
	if !chosen {
		hook.Share = 0.5
	} else if limit := s.Settings.SessionTimeout; limit >= 0 {
		hook.Timeout = max(limit, time.Nanosecond)
	}
	awaitEmpty := ledger.Wait
	if layer > drain.App {
		awaitEmpty = whileAppLives(s.App, awaitEmpty)
	}
	hook.Suspend = func(ctx context.Context, step *drain.Step) error {
		ledger.Record()
		ledger.Refuse()
		err := awaitEmpty(ctx, step)
		if err == nil || errors.Is(err, drain.ErrResumed) {
			ledger.Settle(step)
			return err
		}
		s.Log.Info("closing long-lived sessions", "count", ledger.Len(), "reason", err)
		if chosen && errors.Is(err, drain.ErrHookTimeout) {
			ledger.Waive()
			err = nil
		}
		ledger.Settle(step)
		if s.Gates.CloseConnections(ledger); ledger == &s.Work.Sessions {
			s.Gates.ForgetStickyUsers()
			err = errors.Join(err, s.endIdleSessions())
		}
		return err
	}
	return hook
}

func (s *Stack) endIdleSessions() error {
	state, err := s.Shared.Get()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.Settings.CleanupTimeout)
	defer cancel()
	s.keepSessions, err = state.Store.In(s.Scope).EndIdleSessions(ctx)
	return err
}

// awaitClosingSessions is for those that were to end after their transaction.
func (s *Stack) awaitClosingSessions(ctx context.Context, step *drain.Step) error {
	if s.keepSessions != nil {
		_ = within(s.Settings.CleanupTimeout, s.Work.Sessions.Wait)(ctx, step) // the sessions hook has reported them
	}
	return nil
}
