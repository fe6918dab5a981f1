package gate

import (
	"cmp"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// A Backend is one app behind a gate, with the ledgers of its work. The fields
// are as in Config and its Spec.
type Backend struct {
	Upstream                   string
	Requests, Sessions, Passed *drain.Ledger
	Sticky                     *Sticky
}

type backend struct {
	Backend
	upstream *upstream
}

// backends change together. previous is nil until the first Switch.
type backends struct{ current, previous *backend }

// Switch sends new work to another app. The one before keeps the work that it
// has, and its sticky sessions for as long as they are active.
func (g *Gate) Switch(to Backend) {
	to.Passed = cmp.Or(to.Passed, new(drain.Ledger))
	next := &backends{current: &backend{to, newUpstream(g, to.Upstream)}}
	if before := g.backends.Load(); before != nil {
		next.previous = before.current
	}
	g.backends.Store(next)
	g.queue.changed.Fire()
}

// admit returns no ticket if the work must be turned away. An app is told to
// refuse work only after a switch away from it, so a refusal may be out of date.
func (g *Gate) admit(kind, id string) (*backend, *drain.Ticket) {
	for {
		apps := g.backends.Load()
		var ticket *drain.Ticket
		if g.appReady.Load() {
			ticket = apps.current.Requests.Admit(drain.Work{Kind: kind, ID: id, Place: g.place})
		}
		if ticket != nil || g.backends.Load() == apps {
			return apps.current, ticket
		}
	}
}

// admitSticky admits a request of a session that is active in app, which may be nil.
func (g *Gate) admitSticky(app *backend, key stickyKey, id string) (*backend, *drain.Ticket) {
	if app == nil || key == (stickyKey{}) {
		return nil, nil
	}
	return app, app.Sticky.admit(key, drain.Work{Kind: "request", ID: id, Place: g.place})
}

func (b *backends) owns(key stickyKey) bool {
	return b.current.Sticky.owns(key) || b.previous != nil && b.previous.Sticky.owns(key)
}

func (b *backends) close() {
	if b.current.upstream.close(); b.previous != nil {
		b.previous.upstream.close()
	}
}
