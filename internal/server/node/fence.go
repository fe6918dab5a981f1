package node

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

var errNotRenewed = errors.New("the lease was not renewed in time, so this server cannot prove that it may act")

// lease is what is known of this server's right to act: its place in a cluster,
// or its standby lock. The callbacks only record it, since they may run on any
// goroutine, the life cycle's included; followLease acts on it.
type lease struct {
	changed chan struct{}
	taken   chan struct{} // closed when it is first held

	mu      sync.Mutex
	killAt  time.Time // zero while the member is outside the cluster
	outside bool      // it has lapsed, and is joining again
	fenced  error     // why
	refusal error
	// resumeOnReturn says that only the loss of quorum keeps the server drained.
	resumeOnReturn bool
}

func (l *lease) change(edit func()) {
	l.mu.Lock()
	edit()
	l.mu.Unlock()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *lease) fencedBy() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fenced
}

func (l *lease) isOutside() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outside
}

// left is how long the app may live if no renewal comes.
func (l *lease) left() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Until(l.killAt), 0)
}

// takeOver hands the decision to resume to the user, and tells whether the
// member is outside the cluster.
func (l *lease) takeOver(resume bool) (outside bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resumeOnReturn = resume && l.outside
	return l.outside
}

func (n *node) leaseRenewed(since time.Time) {
	c := &n.lease
	deadline := since.Add(roster.KillAfter(n.final.Cluster.Lease))
	c.change(func() {
		if c.fenced == nil {
			c.killAt, c.outside = deadline, false
			n.app.setKillAt(deadline)
		}
	})
	if !isClosed(c.taken) {
		close(c.taken)
	}
}

func (n *node) leaseLapsed(rejoining bool) {
	c := &n.lease
	if !rejoining {
		n.markFenced(errNotRenewed)
		return
	}
	c.change(func() {
		if c.fenced == nil {
			c.killAt, c.outside = time.Time{}, true
			n.app.setKillAt(c.killAt)
		}
	})
}

// markFenced turns work away at once, and leaves the app as long as a lapse
// would. The guard sees to that, whatever becomes of this process.
func (n *node) markFenced(why error) {
	n.app.requestStop()
	n.transactions.Record()
	n.jobs.ledger.Record()
	n.setAppReady(false)
	n.requests.Refuse()
	c, length := &n.lease, n.final.Cluster.Lease
	c.change(func() {
		c.fenced = cmp.Or(c.fenced, why)
		if soon := time.Now().Add(roster.KillAfter(length) - roster.LapseAfter(length)); c.killAt.IsZero() || soon.Before(c.killAt) {
			c.killAt = soon
			n.app.setKillAt(soon)
		}
	})
}

func (n *node) refused(why error) {
	n.lease.change(func() { n.lease.refusal = why })
}

// followLease acts on what becomes of the lease.
func (n *node) followLease(ctx context.Context) error {
	c := &n.lease
	if !n.awaitOpening(ctx) {
		return nil
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	returned := func() {}
	defer func() { returned() }()
	for wasOutside := false; ; {
		select {
		case <-c.changed:
		case <-ctx.Done():
			return nil
		}
		c.mu.Lock()
		fenced, refusal, outside := c.fenced, c.refusal, c.outside
		c.mu.Unlock()
		switch {
		case fenced != nil:
			n.fence(fenced)
			return nil
		case refusal != nil:
			return refusal
		case outside && !wasOutside:
			away, cancel := context.WithCancel(ctx)
			returned = cancel
			n.suspendForQuorum()
			helpers.Go(func() { n.explainObstacles(away.Done()) })
		case wasOutside && !outside:
			returned()
			n.resumeWithQuorum()
		}
		wasOutside = outside
	}
}

// fence stops the app with no drain: its locks are about to go to others.
func (n *node) fence(why error) {
	if n.clustered() {
		n.store.Resign()
	}
	// The app's streams get a head start, so that it hears lock_lost first.
	time.Sleep(min(n.final.Cluster.Lease/100, 50*time.Millisecond))
	n.abortOpening()
	if tree := n.app.current(); tree != nil {
		tree.StopAll()
	}
	n.Log.Error("fenced: " + why.Error())
	n.notifier.Stopping()
	n.holding.setBackup(false)
	n.holding.end()
	n.life.Fence()
}
