package node

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/standby"
)

const resumeRetry = 50 * time.Millisecond

// standBy shows the state Standby until the returned function is called.
func (n *node) standBy() (over func()) {
	n.life.SetStandby(true)
	n.notifier.Ready() // standing by is this service's job, for as long as it takes
	return func() {
		n.waits.clear(standbyWait)
		n.life.SetStandby(false)
	}
}

// takeStandbyFile comes before the store is opened, whose folder may be on the
// same storage and is the live server's alone.
func (n *node) takeStandbyFile() error {
	s := n.final
	if s.StandbyFile == "" {
		return nil
	}
	defer n.standBy()()
	lock, err := standby.Acquire(n.opening, standby.Config{
		Path:    s.StandbyFile,
		Member:  s.Name,
		Lease:   s.Cluster.Lease,
		Waiting: func(what string) { n.waitFor(standbyWait, what) },
		Renewed: n.leaseRenewed,
		Lost:    n.markFenced,
	})
	if err != nil {
		return err
	}
	n.Log.Info("this server is now the live one", "standby_file", s.StandbyFile)
	n.app.held = []*os.File{lock.File()}
	n.closeLater(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), s.CleanupTimeout/2)
		defer cancel()
		return lock.Release(ctx)
	})
	return nil
}

// awaitLive returns false if a stop comes before this member's turn in its group.
func (n *node) awaitLive() bool {
	group := n.final.Cluster.Group
	n.waits.set(standbyWait, 1, "waiting as a backup for the live member of group "+group+" to go")
	defer n.waits.clear(standbyWait)
	if n.store.AwaitLive(n.opening) != nil {
		return false
	}
	n.live.Store(true)
	n.Log.Info("this server is now the live one", "group", group)
	return true
}

// awaitColdTurn keeps a backup's app from starting.
func (n *node) awaitColdTurn() bool {
	if s := n.final; s.Cluster.Group == "" || s.StandbyWarm {
		return true
	}
	defer n.standBy()()
	return n.awaitLive()
}

// resumeWhenLive wakes a warm backup's app.
func (n *node) resumeWhenLive(context.Context) error {
	if !n.final.StandbyWarm {
		return nil
	}
	// One whose app is still starting must not beat a backup that is ready.
	select {
	case <-n.started:
	case <-n.opening.Done():
		return nil
	}
	if !n.awaitLive() || n.final.StartSuspended {
		return nil
	}
	for {
		// Its progress is in the log. A restart that began as a backup's ends suspended.
		if _, err := n.life.Resume(n.opening, nil); !errors.Is(err, drain.ErrRestarting) {
			return nil
		}
		select {
		case <-time.After(resumeRetry):
		case <-n.opening.Done():
			return nil
		}
	}
}

func (n *node) isBackup() bool { return n.Settings.Cluster.Group != "" && !n.live.Load() }

// stepDown lets a backup take over without waiting for the rest of the stop.
// Should it fail, the leave or the lease does the same.
func (n *node) stepDown(ctx context.Context) {
	if n.live.Load() {
		_ = n.store.StepDown(ctx)
	}
}
