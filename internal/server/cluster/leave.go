package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// stopNewsDelay is how long a stopping locator listens for servers that were told
// to stop at the same moment.
const stopNewsDelay = 300 * time.Millisecond

// AwaitStoppingServers keeps a locator's vote in place while servers drain, and
// makes it the last to leave, since its data folder is the one that lasts. The
// servers lose nothing if ctx ends first.
func (m *Member) AwaitStoppingServers(ctx context.Context, step *drain.Step) {
	for listening := time.After(stopNewsDelay); m.JoinWait() == ""; {
		members, changed := m.Members()
		servers, stopping := 0, 0
		for _, other := range members {
			if other.State == roster.Alive && !other.Locator {
				if servers++; other.Status == roster.Stopping {
					stopping++
				}
			}
		}
		if servers == 0 || stopping == 0 && listening == nil {
			return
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
		case <-time.After(joinPollInterval):
		case <-ctx.Done():
			return
		}
	}
}

// LeaveCleanly has this member recorded as left, and gives up its vote.
func (m *Member) LeaveCleanly(ctx context.Context, step *drain.Step) error {
	state := m.config.Serving.State()
	if state.Fenced != nil || !state.Joined && m.whyNoLeader() != "" {
		return nil
	}
	step.WaitForOne("the cluster to record this member as left")
	err := m.Leave(ctx)
	if err != nil && state.Joined {
		return errors.Join(errors.New("could not leave, so the others will record a failure"), err)
	}
	if own, _ := m.ownEntry(); err != nil || m.Gossip == nil || own.State != roster.Left || own.ID != m.Consensus().Identity().ID {
		return nil
	}
	step.WaitForOne("another member to take over the vote")
	return m.Gossip.GiveUpVote(ctx)
}
