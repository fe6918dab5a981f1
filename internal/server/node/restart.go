package node

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// steadyAfter is how long an app must have been ready for its crash to be
	// the first in a row.
	steadyAfter = time.Minute
	// orderPatience covers the moment between an app's start and its first
	// readiness for an order.
	orderPatience = 250 * time.Millisecond
)

type restarts struct {
	orders   chan *restartOrder
	failures int          // in a row; only the app's watcher touches it
	lastExit atomic.Int64 // -1 if no app has exited by itself since the last order
	rolling  atomic.Bool
}

// A restartOrder asks for the app to be stopped and started again.
type restartOrder struct {
	timeout     *time.Duration
	keepDrained bool
	backoff     time.Duration
	// unwound gets the outcome of the first half, if anyone wants it.
	unwound chan<- unwinding
}

type unwinding struct {
	report drain.Report
	err    error
}

// runApps starts the app, and again after each restart, until a stop.
func (n *node) runApps(ctx context.Context) error {
	for {
		tree, err := n.startApp(ctx)
		if err != nil {
			return err
		}
		var order *restartOrder
		if tree != nil {
			order = n.runApp(ctx, tree)
		}
		if order == nil {
			n.stop("", nil) // whoever decided on it has said why
			return nil
		}
		select {
		case <-time.After(order.backoff):
		case <-ctx.Done():
			return nil
		}
	}
}

// runApp returns once the tree is empty or ctx has ended, with the restart that it made way for.
func (n *node) runApp(ctx context.Context, tree *supervise.Tree) *restartOrder {
	exited, watched := make(chan *restartOrder, 1), make(chan struct{})
	go func() {
		defer close(watched)
		exited <- n.watchApp(ctx, tree)
	}()
	var order *restartOrder
	select {
	case order = <-n.restarts.orders:
		n.restarts.lastExit.Store(-1)
		n.Log.Info("restarting", "reason", "asked through the API")
	case order = <-exited:
	}
	if order != nil && n.makeWay(ctx, tree, order, watched) {
		return order
	}
	n.stop("", nil) // now, and not once the tree is empty
	<-watched
	select {
	case <-tree.Empty():
		// Others get its locks now, without waiting for hooks that may be slow.
		// Should this fail, the locks hook tries again and reports it.
		_ = n.store.EndSessions(ctx)
	case <-ctx.Done():
	}
	return nil
}

// makeWay removes the old app for a new one. It returns false if a stop has taken over.
func (n *node) makeWay(ctx context.Context, tree *supervise.Tree, order *restartOrder, watched <-chan struct{}) bool {
	ctx, cancel := untilClosed(ctx, n.opening.Done(), drain.ErrStopping)
	defer cancel()
	released := make(chan error, 1)
	go func() { // as in a stop, its locks do not wait for the hooks
		<-watched
		released <- n.releaseAfter(ctx, tree)
	}()

	unwound, err := n.recycle(order)
	if order.unwound != nil {
		order.unwound <- unwinding{unwound, err}
	}
	if err != nil || !n.awaitRelease(tree, released) {
		return false
	}
	n.app.forget()
	n.logReport(n.reportOf(unwound), "the old app has gone")
	return true
}

func (n *node) recycle(order *restartOrder) (drain.Report, error) {
	n.app.replace()
	keepDrained := order.keepDrained && n.life.Drained() && !n.drainedForQuorum()
	// The quorum may go or return while the old app stops.
	staySuspended := func() bool { return keepDrained || !n.mayServe() }
	if !staySuspended() {
		n.holding.begin(-1)
	}
	unwound, err := n.life.Recycle(order.timeout, staySuspended)
	if err != nil || staySuspended() {
		n.holding.end()
	} else {
		n.holding.begin(n.Settings.StartTimeout)
	}
	return unwound, err
}

func (n *node) drainedForQuorum() bool {
	n.lease.mu.Lock()
	defer n.lease.mu.Unlock()
	return n.lease.resumeOnReturn
}

// mayServe is false while something other than a drain keeps the server suspended.
func (n *node) mayServe() bool { return !n.lease.isOutside() && !n.isBackup() }

// afterExit decides what follows an app's exit: a restart, or else a stop.
func (n *node) afterExit(tree *supervise.Tree, readyAt time.Time) *restartOrder {
	r, code := &n.restarts, tree.ExitCode()
	if n.app.exitIsExpected() {
		return nil
	}
	r.lastExit.Store(int64(code))
	if !readyAt.IsZero() && time.Since(readyAt) >= steadyAfter {
		r.failures = 0
	}
	r.failures++
	why := "the app exited"
	switch {
	case !n.Settings.RestartOnFailure || code == 0:
	case r.failures > n.Settings.RestartLimit:
		why = fmt.Sprintf("the app has failed %d times in a row", r.failures)
	default:
		backoff := min(firstBackoff<<min(r.failures-1, 10), longestBackoff)
		n.Log.Warn("restarting", "reason", why, "code", code, "after", backoff)
		if !n.life.Drained() {
			n.holding.begin(-1)
		}
		return &restartOrder{keepDrained: true, backoff: backoff}
	}
	if n.app.requestStop() {
		n.Log.Info("stopping", "reason", why, "code", code)
	}
	return nil
}
