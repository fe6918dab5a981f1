// Package gates runs all of a server's gates as one.
package gates

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/accesslog"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/metrics"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/ports"
)

// Set is a server's gates. The zero Set has none.
type Set struct {
	Queueing
	// These have the work that a peer serves.
	HandedOver, HandedOverSessions drain.Ledger
	// ClientKey signs who is calling, for the Java agent. It is nil without one.
	ClientKey []byte
	// AccessLog may be nil.
	AccessLog *accesslog.Log

	all []Gate

	mu     sync.Mutex // also guards what each Backend has been told
	active atomic.Pointer[Backend]
}

// Gate is one of a Set.
type Gate struct {
	*gate.Gate
	Spec gate.Spec
	// awaitsApp leaves connections in the kernel's queue until the app is ready:
	// the request that activates a service expects to be answered by it.
	awaitsApp bool
	requests  *metrics.Requests // nil unless they can be scraped
}

// Open binds the gates that s names, with no app yet. The Set must be closed even after an error.
func Open(s *config.Settings, binder *ports.Binder, log *slog.Logger) (set *Set, err error) {
	set = new(Set)
	set.apply = set.setQueueing
	if s.Java.Agent {
		set.ClientKey = []byte(rand.Text())
	}
	if s.AccessLog != "" {
		if set.AccessLog, err = accesslog.Open(s.AccessLog, s.AccessLogJSON, log); err != nil {
			return set, err
		}
	}
	unanswered := func() { wait.Wake(set.active.Load().unanswered) }
	for _, spec := range s.Gates {
		listener, activated, err := binder.Listen("--gate", spec.Listen)
		if err != nil {
			return set, err
		}
		var requests *metrics.Requests
		if s.HTTP != "" && config.IsHTTP(spec) {
			requests = metrics.NewRequests(spec.Listen)
		}
		set.all = append(set.all, Gate{Spec: spec, requests: requests, awaitsApp: activated && len(s.GatePass) == 0, Gate: gate.New(gate.Config{
			Spec:               spec,
			Listener:           listener,
			TLS:                s.GateTLS.Config(log),
			HandedOver:         &set.HandedOver,
			HandedOverSessions: &set.HandedOverSessions,
			Unanswered:         unanswered,
			TrustedProxies:     s.TrustedProxies,
			AcceptProxy:        s.GateAcceptProxy,
			PassAll:            s.PassesGate(spec),
			PassPaths:          s.PassPaths(),
			ClientKey:          set.ClientKey,
			Served:             set.observer(spec.Listen, requests),
			Log:                log,
		})})
	}
	set.SetLimits(s)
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

func (s *Set) setQueueing(all, http bool) {
	for _, g := range s.all {
		g.SetHolding(all || http && config.IsHTTP(g.Spec))
	}
}

// Queued counts the requests that wait at a gate.
func (s *Set) Queued() (count int) {
	for _, g := range s.all {
		count += g.Held()
	}
	return count
}

// Refused counts those that were turned away from the queue so far.
func (s *Set) Refused() (count int) {
	for _, g := range s.all {
		count += g.Refused()
	}
	return count
}

// CloseConnections closes the long-lived connections that ledger counts.
func (s *Set) CloseConnections(ledger *drain.Ledger) {
	for _, g := range s.all {
		g.CloseSessions(ledger)
	}
}

// MoveConnections has another ledger count those that can end without loss.
func (s *Set) MoveConnections(from, to *drain.Ledger) {
	for _, g := range s.all {
		g.MoveSessions(from, to)
	}
}

// EndConnections has those that ledger counts end after their present message.
func (s *Set) EndConnections(ledger *drain.Ledger) {
	for _, g := range s.all {
		g.EndSessions(ledger)
	}
}

// StepAside has each gate whose socket is systemd's stop listening, unless it must pass work.
func (s *Set) StepAside(ctx context.Context) {
	var stepping sync.WaitGroup
	for _, g := range s.all {
		if g.awaitsApp {
			stepping.Go(func() { g.StepAside(ctx) })
		}
	}
	stepping.Wait()
}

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
	if s.AccessLog != nil {
		s.AccessLog.Close()
	}
}

// SetLimits takes the settings that a reload can change.
func (s *Set) SetLimits(settings *config.Settings) {
	for _, g := range s.all {
		g.SetLimits(gate.Config{HoldLimit: settings.HoldLimit, HoldTimeout: settings.HoldTimeout, Timeout: settings.GateTimeout, UnansweredAfter: settings.ReadyInterval})
	}
}
