// Package hooks builds a server's stack of hooks, from its settings and from what
// its app registers.
package hooks

import (
	"context"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/jvm"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/polls"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/work"
)

// Config is what the hooks act on.
type Config struct {
	*instance.Instance
	Apps   *instance.Pair
	Shared *shared.Opener
}

// A Stack builds the hooks.
type Stack struct {
	Config
	// keepSessions spares those that are to end after their transaction. Only hooks touch it.
	keepSessions func()
	// parting has the connections that stay up while the app stops. The same goes for it.
	parting *drain.Ledger
}

// Names returns the hooks that s gives, in the order of unwinding.
func Names(s *config.Settings) (names []string) {
	in := &instance.Instance{Settings: s, Work: work.New(), Polls: polls.New(polls.Config{Hooks: s.Hooks})}
	in.Gates = new(gates.Set).NewBackend(s, in.Work)
	stack := Stack{Config: Config{Instance: in}}
	for _, hook := range slices.Backward(append(stack.BelowApp(&shared.State{Settings: s}), stack.FromAppUp()...)) {
		if !hook.OmitIdle {
			names = append(names, hook.Name)
		}
	}
	return names
}

// FromAppUp returns the hooks that an instance has from its start, in the order of pushing.
func (s *Stack) FromAppUp() []drain.Hook {
	if s.Settings.Locator {
		return []drain.Hook{{Name: "servers", Layer: drain.App, Essential: true, Suspend: s.awaitStoppingServers}, s.jobsHook()}
	}
	hooks := []drain.Hook{{Name: "app", Layer: drain.App, Essential: true, Suspend: inTurn(s.reportCasualties, s.withGoodbyes(s.stopApp), s.awaitOtherApp)}, s.transactionsHook(), s.jobsHook()}
	if s.Settings.StickyCookie != "" {
		// Forgetting a sticky user must not cut the request that it is making.
		hooks = append(hooks, s.Work.StickyRequests.Hook("sticky requests", drain.InFlight))
	}
	hooks = append(hooks, s.sessionsHook())
	hooks = append(hooks, s.userHooks()...)
	if s.Settings.StartsSuspended() {
		s.Work.Requests.Refuse()
		s.Work.Sessions.Refuse()
		s.Work.Transactions.Refuse()
		if s.Java != nil {
			s.Java.SetMode(jvm.Draining)
		}
	}
	if s.Settings.Java.Agent {
		hooks = append(hooks, s.javaRequestsHook())
	}
	if len(s.Settings.Gates) == 0 {
		return hooks
	}
	return append(hooks, s.gatesHook())
}

func (s *Stack) gatesHook() drain.Hook {
	hook := s.Work.Requests.Hook("gates", drain.Entrance)
	hook.PreSuspend = inTurn(hook.PreSuspend, do(func() { s.Gates.SetLeaving(true) }))
	hook.Resume = inTurn(do(func() { s.Gates.SetLeaving(false) }), hook.Resume)
	if s.Java != nil { // no job is to begin while the gates wait
		hook.Suspend = inTurn(s.setJavaMode(jvm.Refusing), hook.Suspend)
	}
	hook.Suspend = inTurn(s.stepAside, hook.Suspend)
	return hook
}

// stepAside leaves new clients to the next supervisor, where systemd keeps the socket.
func (s *Stack) stepAside(ctx context.Context, _ *drain.Step) error {
	if s.Apps.Stopping() && s.Apps.Live() == s.Instance && s.Settings.StickyCookie == "" {
		s.Gates.StepAside(ctx)
	}
	return nil
}

func (s *Stack) jobsHook() drain.Hook {
	jobs := &s.Work.Jobs
	hook := jobs.Hook("lock jobs", drain.InFlight)
	hook.OmitIdle = true
	hook.PreSuspend = inTurn(hook.PreSuspend, do(func() { jobs.Draining.Store(true) }))
	hook.Suspend = inTurn(do(func() {
		if jobs.FromApp.Load() && jobs.Len() > 0 {
			s.Log.Info("if a start script runs the app itself under `fwdsupervisor lock`, have it exec that or give it --daemon: it is waited for as a job")
		}
	}), hook.Suspend)
	hook.Resume = inTurn(do(func() { jobs.Draining.Store(false) }), hook.Resume)
	return hook
}
