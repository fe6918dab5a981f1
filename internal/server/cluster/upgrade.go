package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// followVersion raises the cluster's version once every member understands the
// latest, and has gossip and the peer port keep to it.
func (m *Member) followVersion(ctx context.Context) {
	upgrade := roster.Upgrade{Lease: m.config.Settings.Cluster.Lease}
	for logged := ""; ; {
		members, changed := m.Members()
		if version := m.Version(); version == roster.LatestVersion {
			if m.peers.SetProtocol(version); m.Gossip != nil {
				m.Gossip.SetVersion(version)
			}
			if logged != "" {
				m.config.Log.Info("the cluster is upgraded", "cluster_version", version)
			}
			return
		}
		var joined <-chan struct{}
		if !m.joined() {
			joined = m.config.Serving.Joined() // until then, its copy may be behind
		} else if waiting := m.tryUpgrade(ctx, &upgrade, members); waiting != "" && waiting != logged {
			logged = waiting
			m.config.Log.Info("the cluster keeps its version until these members are upgraded, or have stayed away", "members", waiting)
		}
		select {
		case <-changed:
		case <-joined:
		case <-time.After(upgrade.Lease):
		case <-ctx.Done():
			return
		}
	}
}

// tryUpgrade names the members that keep it from trying. A try that fails is
// repeated by followVersion.
func (m *Member) tryUpgrade(ctx context.Context, upgrade *roster.Upgrade, members []roster.Member) (waitingFor string) {
	outdated := upgrade.Outdated(members, time.Now())
	if m.Gossip != nil {
		outdated = append(outdated, m.Gossip.Outdated(roster.LatestVersion)...) // such as a founder that has yet to join
	}
	if len(outdated) == 0 && m.Version() < roster.LatestVersion {
		ctx, cancel := context.WithTimeout(ctx, upgrade.Lease)
		defer cancel()
		_ = m.RaiseVersion(ctx)
	}
	slices.Sort(outdated)
	return strings.Join(slices.Compact(outdated), ", ")
}
