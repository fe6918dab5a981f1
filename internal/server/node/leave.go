package node

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// lastStatus is how long a stopping locator listens for servers that were told
// to stop at the same moment.
const lastStatus = 300 * time.Millisecond

// awaitStoppingServers keeps a locator's vote in place while servers drain, and
// makes it the last to leave, since its data folder is the one that lasts.
func (n *node) awaitStoppingServers(ctx context.Context, step *drain.Step) error {
	if _, err := n.awaitStart(ctx, step); err != nil {
		return err
	}
	for listening := time.After(lastStatus); n.clustered() && n.joinObstacle() == ""; {
		members, changed := n.store.Members()
		servers, stopping := 0, 0
		for _, m := range members {
			if m.State == roster.Alive && !m.Locator {
				if servers++; m.Status == roster.Stopping {
					stopping++
				}
			}
		}
		if servers == 0 || stopping == 0 && listening == nil {
			break
		}
		if stopping > 0 {
			step.WaitFor(func() (int, string) {
				return stopping, drain.Summarize([]drain.Work{{Kind: "stopping server", Count: stopping}})
			})
		}
		select {
		case <-changed:
		case <-listening:
			listening = nil
		case <-time.After(obstacleGlance):
		case <-ctx.Done():
			return nil // the servers lose nothing by our going first
		}
	}
	return nil
}

// leaveCluster has this member recorded as left, and gives up its vote.
func (n *node) leaveCluster(ctx context.Context, step *drain.Step) error {
	if n.app.hasSurvivors() {
		return errSurvivorsHoldLocks
	}
	joined := isClosed(n.lease.taken)
	if n.lease.fencedBy() != nil || !joined && n.cluster.obstacle() != "" {
		return nil
	}
	step.WaitForOne("the cluster to record this member as left")
	err := n.store.Leave(ctx)
	if err != nil && joined {
		return errors.Join(errors.New("could not leave, so the others will record a failure"), err)
	}
	if err != nil || n.cluster.gossip == nil || !n.recordedAsLeft() {
		return nil
	}
	step.WaitForOne("another member to take over the vote")
	return n.cluster.gossip.GiveUpVote(ctx)
}

func (n *node) recordedAsLeft() bool {
	members, _ := n.store.Members()
	for _, m := range members {
		if m.Name == n.final.Name {
			return m.State == roster.Left && m.ID == n.store.Consensus().Identity().ID
		}
	}
	return false
}
