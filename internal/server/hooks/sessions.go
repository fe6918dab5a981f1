package hooks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// appGoodbyeTime is how long a stopping app has to end its long-lived connections itself.
const appGoodbyeTime = 2 * time.Second

// Sessions names the hook that waits for long-lived and sticky sessions.
const Sessions = "sessions"

func (s *Stack) sessionsHook() drain.Hook {
	hook := s.longLivedHook(Sessions, drain.InFlight, &s.Work.Sessions)
	hook.Resume = inTurn(hook.Resume, do(func() {
		if s.parting != nil {
			s.Gates.MoveConnections(s.parting, &s.Work.Sessions)
			s.parting = nil
		}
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
	chosen := false
	hook.Limits = func() (timeout time.Duration, share float64) {
		now := s.Settings.Now()
		if chosen = now.Given("session-timeout"); !chosen {
			return 0, 0.5
		} else if now.SessionTimeout < 0 {
			return 0, 0
		}
		return max(now.SessionTimeout, time.Nanosecond), 0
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
		parting, appLives := new(drain.Ledger), !errors.Is(err, drain.ErrAppExited)
		if !appLives {
			parting.Observe = ledger.Observe // they are its casualties, however late a gate notices
		}
		parting.Record()
		s.Gates.MoveConnections(ledger, parting)
		if chosen && errors.Is(err, drain.ErrHookTimeout) {
			ledger.Waive()
			parting.Waive()
			err = nil
		} else if appLives && ledger.Len() == 0 {
			err = nil
		}
		ledger.Settle(step)
		if s.Gates.CloseConnections(ledger); ledger == &s.Work.Sessions {
			s.Gates.ForgetStickyUsers()
			err = errors.Join(err, s.endIdleSessions())
		}
		if layer > drain.App && appLives && step.StopsApp() {
			s.parting = parting
		} else {
			s.sayGoodbye(parting, step)
		}
		return err
	}
	return hook
}

// withGoodbyes is for the action that stops the app. The WebSockets and event streams
// stay up meanwhile, but not for long: many servers wait for them to end.
func (s *Stack) withGoodbyes(stopApp drain.Action) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		parting := s.parting
		if s.parting = nil; parting == nil {
			return stopApp(ctx, step)
		}
		grace := appGoodbyeTime
		if left := step.TimeLeft(); left >= 0 {
			grace = min(grace, (left+s.Settings.Now().KillAfter)/2)
		}
		sayGoodbye := sync.OnceFunc(func() { s.sayGoodbye(parting, step) })
		defer sayGoodbye()
		defer time.AfterFunc(grace, sayGoodbye).Stop()
		return stopApp(ctx, step)
	}
}

// sayGoodbye ends each connection after its present message, and cuts those that take too long.
func (s *Stack) sayGoodbye(parting *drain.Ledger, step *drain.Step) {
	s.Gates.EndConnections(parting)
	_ = within(s.Settings.Now().CleanupTimeout, parting.Wait)(context.Background(), new(drain.Step)) // Settle names the rest
	parting.Settle(step)
	s.Gates.CloseConnections(parting)
}

func (s *Stack) endIdleSessions() error {
	state, err := s.Shared.Get()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.Settings.Now().CleanupTimeout)
	defer cancel()
	s.keepSessions, err = state.Store.In(s.Scope).EndIdleSessions(ctx)
	return err
}

// awaitClosingSessions is for those that were to end after their transaction.
func (s *Stack) awaitClosingSessions(ctx context.Context, step *drain.Step) error {
	if s.keepSessions != nil {
		_ = within(s.Settings.Now().CleanupTimeout, s.Work.Sessions.Wait)(ctx, step) // the sessions hook has reported them
	}
	return nil
}
