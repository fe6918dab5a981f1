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

// enqueue calls place until that has found the work a place, and tells whether it
// did. It is for work that has been turned down once. ctx ends if the client leaves.
func (g *Gate) enqueue(ctx context.Context, place func() bool) bool {
	defer g.queue.waiting.Add(-1)
	if g.queue.waiting.Add(1) > int64(g.config.HoldLimit) {
		return place()
	}
	limit := time.NewTimer(g.config.HoldTimeout)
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
			g.warn("turning held work away: the app is not back", "after", g.config.HoldTimeout)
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
		x.passed = g.config.Passed.Adopt(drain.Work{Kind: "passed request", ID: x.id, Place: g.place})
	}
	return x.passed != nil
}

// place finds who serves x: the app, or a peer. It is false if nobody does.
func (x *exchange) place() bool {
	g := x.front.gate
	if x.conn.fromPeer {
		// One hop at most.
		if x.ticket = x.conn.takeReservation(); x.ticket != nil {
			x.ticket.Rename(x.id)
		}
		return x.ticket != nil || x.placeHere()
	}
	return x.placeHere() || g.enqueue(x.request.Context(), func() bool { return x.placeHere() || x.placeWithPeer() })
}

func (x *exchange) placeHere() bool {
	g := x.front.gate
	if x.ticket = g.admit("request", x.id); x.ticket == nil && g.appReady.Load() {
		x.ticket = g.config.Sticky.admit(x.stickyKey, drain.Work{Kind: "request", ID: x.id, Place: g.place})
	}
	return x.ticket != nil
}

func (x *exchange) placeWithPeer() bool {
	g := x.front.gate
	if x.via = x.front.peers.reserve(x.request.Context(), x.stickyKey); x.via != nil {
		x.ticket = g.config.HandedOver.Adopt(drain.Work{Kind: "handed-over request", ID: x.id, Place: g.place})
	}
	return x.via != nil
}
