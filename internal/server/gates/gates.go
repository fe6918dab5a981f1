// Package gates runs all of a server's gates as one.
package gates

import (
	"context"
	"log/slog"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/ports"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/work"
)

// Set is a server's gates. The zero Set has none.
type Set struct {
	Queueing
	all    []Gate
	sticky *gate.Sticky
}

// Gate is one of a Set.
type Gate struct {
	*gate.Gate
	Spec gate.Spec
	// awaitsApp leaves connections in the kernel's queue until the app is ready:
	// the request that activates a service expects to be answered by it.
	awaitsApp bool
}

// IsHTTP tells whether spec's gate knows requests, and can hand them over.
func IsHTTP(spec gate.Spec) bool { return spec.Scheme != "tcp" }

// Open binds the gates that s names. The Set must be closed even after an error.
func Open(s *config.Settings, binder *ports.Binder, ledgers *work.Ledgers, log *slog.Logger) (*Set, error) {
	set := new(Set)
	set.apply = set.setQueueing
	if s.StickyCookie != "" {
		set.sticky = gate.NewSticky(s.StickyCookie, s.StickyIdle, &ledgers.Sessions, &ledgers.StickyRequests)
	}
	for _, spec := range s.Gates {
		listener, activated, err := binder.Listen("--gate", spec.Listen)
		if err != nil {
			return set, err
		}
		set.all = append(set.all, Gate{Spec: spec, awaitsApp: activated && len(s.GatePass) == 0, Gate: gate.New(gate.Config{
			Spec:               spec,
			Listener:           listener,
			TLS:                s.GateTLS,
			Requests:           &ledgers.Requests,
			Sessions:           &ledgers.Sessions,
			HandedOver:         &ledgers.HandedOver,
			HandedOverSessions: &ledgers.HandedOverSessions,
			Passed:             &ledgers.Passed,
			Sticky:             set.sticky,
			HoldLimit:          s.HoldLimit,
			HoldTimeout:        s.HoldTimeout,
			PassAll:            s.PassesGate(spec),
			PassPaths:          s.PassPaths(),
			Log:                log,
		})})
	}
	return set, nil
}

// Run serves the gate until it is closed. started is closed once the server has started.
func (g Gate) Run(ctx context.Context, started <-chan struct{}) error {
	if g.awaitsApp && !wait.For(ctx, started) {
		return nil
	}
	return g.Serve()
}

// All returns the gates in the order of the settings.
func (s *Set) All() []Gate { return s.all }

// SetAppReady says whether the app can take work.
func (s *Set) SetAppReady(ready bool) {
	for _, g := range s.all {
		g.SetAppReady(ready)
	}
}

// SetLeaving says whether a drain has begun.
func (s *Set) SetLeaving(leaving bool) {
	for _, g := range s.all {
		g.SetLeaving(leaving)
	}
}

func (s *Set) setQueueing(all, http bool) {
	for _, g := range s.all {
		g.SetHolding(all || http && IsHTTP(g.Spec))
	}
}

// Queued counts the requests that wait at a gate.
func (s *Set) Queued() (count int) {
	for _, g := range s.all {
		count += g.Held()
	}
	return count
}

// CloseConnections closes the long-lived connections that ledger counts.
func (s *Set) CloseConnections(ledger *drain.Ledger) {
	for _, g := range s.all {
		g.CloseSessions(ledger)
	}
}

// ForgetStickyUsers ends the wait for them.
func (s *Set) ForgetStickyUsers() { s.sticky.Close() }

// StopListening takes no further connection.
func (s *Set) StopListening() {
	for _, g := range s.all {
		g.StopListening()
	}
}

// Close gives the tails of replies until ctx ends.
func (s *Set) Close(ctx context.Context) {
	var closing sync.WaitGroup
	for _, g := range s.all {
		closing.Go(func() { g.Close(ctx) })
	}
	closing.Wait()
}
