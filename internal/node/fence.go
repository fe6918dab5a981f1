package node

import (
	"context"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/roster"
)

// lease is what the store has last said of this member's place in the cluster.
// The store's callbacks only record it, since they may run on any goroutine,
// the life cycle's included; followLease acts on it.
type lease struct {
	changed    chan struct{}
	publishing sync.Mutex

	mu      sync.Mutex
	killAt  time.Time // zero while the member is outside the cluster
	outside bool      // it has lapsed, and is joining again
	fenced  bool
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

func (l *lease) isFenced() bool {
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
	c := n.cluster
	deadline := since.Add(roster.KillAfter(n.final.Cluster.Lease))
	n.app.setKillAt(deadline)
	c.change(func() { c.killAt, c.outside = deadline, false })
	if !isClosed(c.joined) {
		close(c.joined)
	}
}

func (n *node) leaseLapsed(rejoining bool) {
	c := n.cluster
	if !rejoining {
		n.markFenced()
		return
	}
	n.app.setKillAt(time.Time{})
	c.change(func() { c.killAt, c.outside = time.Time{}, true })
}

// markFenced turns work away at once. The guard already has the deadline by
// which the app is dead, whatever becomes of this process.
func (n *node) markFenced() {
	n.transactions.Record()
	n.setAppReady(false)
	n.requests.Refuse()
	n.cluster.change(func() { n.cluster.fenced = true })
}

func (n *node) refused(why error) {
	n.cluster.change(func() { n.cluster.refusal = why })
}

// followLease acts on what becomes of the lease.
func (n *node) followLease(ctx context.Context) error {
	c := n.cluster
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
		case fenced:
			n.fence()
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
func (n *node) fence() {
	// The app's streams get a head start, so that it hears lock_lost first.
	time.Sleep(min(n.final.Cluster.Lease/100, 50*time.Millisecond))
	n.app.requestStop()
	if tree := n.app.current(); tree != nil {
		tree.StopAll()
	}
	n.Log.Error("fenced: this member cannot prove that it is still in the cluster, so its app must stop now")
	n.notifier.Stopping()
	n.holding.end()
	n.life.Fence()
}

// unawaited is for a request to the life cycle that need only be begun.
func unawaited() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (n *node) suspendForQuorum() {
	n.Log.Warn("the cluster has no quorum: taking no work until it has one again")
	drained := n.life.Drained()
	n.cluster.mu.Lock()
	n.cluster.resumeOnReturn = !drained
	n.cluster.mu.Unlock()
	_, _ = n.life.Drain(unawaited(), nil) // its progress is in the log
}

func (n *node) resumeWithQuorum() {
	n.Log.Info("the cluster has a quorum again")
	n.cluster.mu.Lock()
	resume := n.cluster.resumeOnReturn
	n.cluster.mu.Unlock()
	if resume {
		_, _ = n.life.Resume(unawaited(), nil) // so is this one's
	}
}
