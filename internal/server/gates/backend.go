package gates

import (
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/work"
)

// A Backend is the gates as one app sees them. What it says of itself counts only
// while it is the active one.
type Backend struct {
	*Set
	specs      []gate.Spec
	ledgers    *work.Ledgers
	sticky     *gate.Sticky
	unanswered chan struct{}

	ready, unhealthy, leaving bool
}

// NewBackend is for the app that has these settings and ledgers.
func (s *Set) NewBackend(settings *config.Settings, ledgers *work.Ledgers) *Backend {
	b := &Backend{Set: s, specs: settings.Gates, ledgers: ledgers, unanswered: make(chan struct{}, 1)}
	if settings.StickyCookie != "" {
		b.sticky = gate.NewSticky(settings.StickyCookie, settings.StickyIdle, &ledgers.Sessions, &ledgers.StickyRequests)
	}
	return b
}

// Activate sends all new work to b.
func (b *Backend) Activate() {
	b.tell(func() {
		b.active.Store(b)
		for i, g := range b.all {
			g.Switch(gate.Backend{
				Upstream: b.specs[i].Upstream, Sticky: b.sticky,
				Requests: &b.ledgers.Requests, Sessions: &b.ledgers.Sessions, Passed: &b.ledgers.Passed,
			})
		}
	})
}

// SetReady says whether the app can take work.
func (b *Backend) SetReady(ready bool) { b.tell(func() { b.ready = ready }) }

// SetHealthy says whether it passes its checks.
func (b *Backend) SetHealthy(healthy bool) { b.tell(func() { b.unhealthy = !healthy }) }

// SetLeaving says whether its drain has begun.
func (b *Backend) SetLeaving(leaving bool) { b.tell(func() { b.leaving = leaving }) }

func (b *Backend) tell(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if edit(); b.active.Load() != b {
		return
	}
	for _, g := range b.all {
		g.SetAppReady(b.ready)
		g.SetAppHealthy(!b.unhealthy)
		g.SetLeaving(b.leaving)
	}
}

// Unanswered is woken when the app has failed a request, or is slow to answer one.
func (b *Backend) Unanswered() <-chan struct{} { return b.unanswered }

// ForgetStickyUsers ends the wait for them.
func (b *Backend) ForgetStickyUsers() { b.sticky.Close() }
