package node

import (
	"context"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// unawaited is for a request to the life cycle that need only be begun.
func unawaited() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (n *node) suspendForQuorum() {
	n.Log.Warn("the cluster has no quorum: taking no work until it has one again")
	if n.life.State() == drain.Standby {
		return
	}
	drained := n.life.Drained()
	n.lease.mu.Lock()
	n.lease.resumeOnReturn = !drained
	n.lease.mu.Unlock()
	// One that was started suspended, as a warm backup is, must go on taking its app's hooks.
	if !drained {
		_, _ = n.life.Drain(unawaited(), nil) // its progress is in the log
	}
}

func (n *node) resumeWithQuorum() {
	n.Log.Info("the cluster has a quorum again")
	n.lease.mu.Lock()
	resume := n.lease.resumeOnReturn
	n.lease.resumeOnReturn = false
	n.lease.mu.Unlock()
	if resume && (!n.final.StandbyWarm || !n.isBackup()) {
		_, _ = n.life.Resume(unawaited(), nil) // so is this one's
	}
}
