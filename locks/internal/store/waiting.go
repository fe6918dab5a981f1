package store

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// exitGrace is how long the waiting requests of an app that has exited get to start.
const exitGrace = 5 * time.Second

var errCallerGone = wire.Errorf(wire.Timeout, callerGone)

// drop fails r unless it has begun, and reports whether it never will.
func (a *admission) drop(r *request, err error) bool {
	if !r.begun && r.handle != nil {
		r.handle = nil
		a.unlistAcquire(r)
		a.answer(r.reply, nil, err)
	}
	return !r.begun
}

// dropWaiting fails all requests that have not begun.
func (a *admission) dropWaiting(scope *Scope, err error) {
	for l := range a.lanes {
		for _, r := range l.requests {
			if r.params != nil && scope.covers(r.scope) {
				a.drop(r, err)
			}
		}
	}
}

func (a *admission) listAcquire(r *request) {
	if p, ok := r.params.(*acquireRequest); ok && p.Wait != 0 {
		a.acquires.add(p.Session, r)
	}
}

func (a *admission) unlistAcquire(r *request) {
	if p, ok := r.params.(*acquireRequest); ok {
		a.acquires.remove(p.Session, r)
	}
}

// dropAcquires applies a lock/cancel to the acquires of other clients that it
// might otherwise pass. It comes after those of its own lane in any case.
func (a *admission) dropAcquires(from caller, cancel *cancelRequest) {
	keys, err := cancel.distinct()
	if all := cancel.none(); err != nil && !all {
		return
	}
	named := func(key string) bool { _, found := slices.BinarySearch(keys, key); return found }
	a.update(func() {
		for r := range a.acquires[cancel.Session] {
			if r.lane != from.lane && (keys == nil || slices.ContainsFunc(r.params.(*acquireRequest).Keys, named)) {
				a.drop(r, wire.Errorf(wire.Timeout, "the wait was cancelled"))
			}
		}
	})
}

// afterWaiting calls f, without mu, once the requests that now wait in the lanes
// have started. That keeps a holder's last writes ahead of the end of its locks.
func (a *admission) afterWaiting(lanes func() []*lane, f func()) {
	var left atomic.Int64
	passed := func(from caller) error {
		if left.Add(-1) == 0 {
			f()
		}
		from.reply(nil, nil)
		return nil
	}
	a.mu.Lock()
	busy := slices.DeleteFunc(append(lanes(), &a.shared), func(l *lane) bool { return len(l.requests) == 0 })
	left.Store(int64(len(busy)))
	for _, l := range busy {
		a.enqueue(&request{caller: caller{lane: l, reply: func(any, error) {}}, handle: passed})
	}
	a.mu.Unlock()
	if len(busy) == 0 {
		f()
	}
}

// clearWaiting returns once all requests that now wait have started or failed.
func (a *admission) clearWaiting(ctx context.Context, scope *Scope, reason string) {
	started := make(chan struct{})
	a.afterWaiting(func() []*lane { return slices.Collect(maps.Keys(a.lanes)) }, func() { close(started) })
	ctx, cancel := partOf(ctx, exitGrace)
	defer cancel()
	if !wait.For(ctx, started) {
		a.update(func() {
			a.dropWaiting(scope, wire.Errorf(wire.Unavailable, "the request was not carried out: %s", reason))
		})
	}
}

// close refuses new requests. A single server starts those that wait,
// since it has no renewals for them to hold up.
func (a *admission) close() {
	a.update(func() {
		if a.config.Terms != nil {
			a.dropWaiting(nil, errClosed)
		}
		a.refusing = true
		for l := range a.lanes {
			a.unpark(l)
		}
		a.wakeStarter()
	})
	a.starter.Wait()
}
