package gate

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// peerRetry is how often a queued request asks the peers again. They may become
// ready before the news of it arrives.
const peerRetry = 250 * time.Millisecond

// A queue is where work waits while the app restarts.
type queue struct {
	open    atomic.Bool
	waiting atomic.Int64
	refused atomic.Int64
	expired atomic.Int64
	changed wait.Signal // work should try again
}

// SetHolding makes new work that nobody can take wait, within the limits of
// Config, in place of being turned away. Ending it lets that work try once more.
func (g *Gate) SetHolding(holding bool) {
	g.queue.open.Store(holding)
	g.queue.changed.Fire()
}

// Held is how many requests and connections are waiting.
func (g *Gate) Held() int { return int(g.queue.waiting.Load()) }

// Refused is how many of them have been turned away so far, or found no room.
func (g *Gate) Refused() int { return int(g.queue.refused.Load()) }

// Expired is how many of those had waited for all of HoldTimeout.
func (g *Gate) Expired() int { return int(g.queue.expired.Load()) }

// enqueue calls place until that has found the work a place, and tells whether it
// did. It is for work that has been turned down once. ctx ends if the client leaves.
func (g *Gate) enqueue(ctx context.Context, place func() bool) (placed bool) {
	defer g.queue.waiting.Add(-1)
	queued := g.queue.open.Load()
	defer func() {
		if queued && !placed {
			g.queue.refused.Add(1)
		}
	}()
	limits := g.limits.Load()
	if g.queue.waiting.Add(1) > int64(limits.HoldLimit) {
		return place()
	}
	limit := time.NewTimer(limits.HoldTimeout)
	defer limit.Stop()
	for {
		changed, holding := g.queue.changed.Next(), g.queue.open.Load()
		if placed := place(); placed || !holding {
			return placed
		}
		var retry <-chan time.Time
		if g.http != nil && g.http.peers.any() {
			retry = time.After(peerRetry)
		}
		select {
		case <-changed:
		case <-retry:
		case <-limit.C:
			g.queue.expired.Add(1)
			g.warn("turning held work away: the app is not back", "after", limits.HoldTimeout)
			return false
		case <-ctx.Done():
			return false
		case <-g.closing.Done():
			return false
		}
	}
}

// pass is true if x is forwarded uncounted.
func (x *exchange) pass() bool {
	if g := x.front.gate; g.config.PassAll || g.passes.cover(x.request.URL.Path) {
		x.conn.dropReservation()
		x.passed = x.app.Passed.Adopt(drain.Work{Kind: "passed request", ID: x.id, Place: g.place})
	}
	return x.passed != nil
}

// place finds who serves x: the app, or a peer. It is false if nobody does.
func (x *exchange) place() bool {
	g := x.front.gate
	if x.conn.fromPeer {
		// One hop at most.
		reserved := x.conn.takeReservation()
		if reserved == nil {
			return x.placeHere()
		}
		x.app, x.ticket = reserved.app, reserved.ticket
		if app, ticket := g.admitSticky(g.backends.Load().previous, x.stickyKey, x.id); ticket != nil {
			x.app, x.ticket = app, ticket
			reserved.ticket.Drop()
		}
		x.ticket.Rename(x.id)
		return true
	}
	unhealthy := g.unhealthy.Load()
	if !unhealthy && x.placeHere() {
		return true
	}
	ctx, cancel := context.WithCancel(g.alive)
	defer cancel()
	defer x.client.watch(cancel)()
	return unhealthy && x.placeWithPeer(ctx) || g.enqueue(ctx, func() bool { return x.placeHere() || x.placeWithPeer(ctx) })
}

func (x *exchange) placeHere() bool {
	g := x.front.gate
	app, ticket := g.admitSticky(g.backends.Load().previous, x.stickyKey, x.id)
	if ticket == nil {
		app, ticket = g.admit("request", x.id)
	}
	if ticket == nil && g.appReady.Load() {
		app, ticket = g.admitSticky(app, x.stickyKey, x.id)
	}
	if ticket != nil {
		x.app, x.ticket = app, ticket
	}
	return ticket != nil
}

func (x *exchange) placeWithPeer(ctx context.Context) bool {
	g := x.front.gate
	if x.via = x.front.peers.reserve(ctx, x.stickyKey, x.origin); x.via != nil {
		x.ticket = g.config.HandedOver.Adopt(drain.Work{Kind: "handed-over request", ID: x.id, Place: g.place})
	}
	return x.via != nil
}
