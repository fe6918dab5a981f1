package node

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// followVersion raises the cluster's version once every member understands the
// latest, and has gossip and the peer port keep to it.
func (n *node) followVersion(ctx context.Context) error {
	upgrade, lease := roster.Upgrade{Lease: n.final.Cluster.Lease}, n.final.Cluster.Lease
	for logged := ""; ; {
		members, changed := n.store.Members()
		if version := n.store.Version(); version == roster.LatestVersion {
			if n.cluster.peers.SetProtocol(version); n.cluster.gossip != nil {
				n.cluster.gossip.SetVersion(version)
			}
			if logged != "" {
				n.Log.Info("the cluster is upgraded", "cluster_version", version)
			}
			return nil
		}
		var joined <-chan struct{}
		if !isClosed(n.lease.taken) {
			joined = n.lease.taken // until then, its copy may be behind
		} else if waiting := n.raiseVersion(ctx, &upgrade, members); waiting != "" && waiting != logged {
			logged = waiting
			n.Log.Info("the cluster keeps its version until these members are upgraded, or have stayed away", "members", waiting)
		}
		select {
		case <-changed:
		case <-joined:
		case <-time.After(lease):
		case <-ctx.Done():
			return nil
		}
	}
}

// raiseVersion names the members that keep it from trying. A try that fails is
// repeated by followVersion.
func (n *node) raiseVersion(ctx context.Context, upgrade *roster.Upgrade, members []roster.Member) (waitingFor string) {
	outdated := upgrade.Outdated(members, time.Now())
	if n.cluster.gossip != nil {
		outdated = append(outdated, n.cluster.gossip.Outdated(roster.LatestVersion)...) // such as a founder that has yet to join
	}
	if len(outdated) == 0 && n.store.Version() < roster.LatestVersion {
		ctx, cancel := context.WithTimeout(ctx, upgrade.Lease)
		defer cancel()
		_ = n.store.RaiseVersion(ctx)
	}
	slices.Sort(outdated)
	return strings.Join(slices.Compact(outdated), ", ")
}
