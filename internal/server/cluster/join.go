package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// AwaitJoin returns false if ctx ends first.
func (m *Member) AwaitJoin(ctx context.Context) bool {
	joining, cancel := wait.Until(ctx, m.config.Serving.Joined(), nil)
	defer cancel()
	if m.LogJoinWait(joining); ctx.Err() != nil {
		return false
	}
	// The app of a new cluster, or of its last member to be upgraded, finds the latest version.
	members, _ := m.Members()
	m.tryUpgrade(m.config.Serving.UntilStop(), &roster.Upgrade{Lease: m.config.Settings.Cluster.Lease}, members)
	return true
}

// JoinWait says what keeps this member out of its cluster, if anything. m may be nil.
func (m *Member) JoinWait() string {
	if m == nil {
		return ""
	}
	obstacle := m.JoinObstacle()
	if obstacle == "" {
		return ""
	}
	return "waiting for " + cmp.Or(m.whyNoLeader(), obstacle+m.namesakeAddress())
}

// LogJoinWait logs JoinWait until ctx ends.
func (m *Member) LogJoinWait(ctx context.Context) {
	var last string
	var logged time.Time
	for wait.Sleep(ctx, joinPollInterval) {
		if text := m.JoinWait(); text != "" && (text != last || time.Since(logged) >= joinLogInterval) {
			last, logged = text, time.Now()
			m.config.Progress.Log(text)
		}
	}
}

func (m *Member) whyNoLeader() string {
	if m.Gossip == nil {
		return ""
	}
	return m.Gossip.Obstacle()
}

// namesakeAddress places another member that has this one's name, if there is one.
func (m *Member) namesakeAddress() string {
	other, found := m.ownEntry()
	if !found || other.State != roster.Alive || m.joined() {
		return ""
	}
	if m.Gossip != nil && other.ID != m.Consensus().Identity().ID {
		other.Peer = m.Gossip.Address(other.ID)
	}
	if other.Peer == "" {
		return ""
	}
	return "; its address is " + other.Peer
}

// ownEntry is what the log has under this member's name.
func (m *Member) ownEntry() (roster.Member, bool) {
	members, _ := m.Members()
	if i := slices.IndexFunc(members, m.IsSelf); i >= 0 {
		return members[i], true
	}
	return roster.Member{}, false
}

// IsSelf tells whether other has this member's name.
func (m *Member) IsSelf(other roster.Member) bool { return other.Name == m.profile.Name }

// logMembers says who comes and goes, from when this member has joined.
func (m *Member) logMembers(ctx context.Context) {
	if !wait.For(ctx, m.config.Serving.Joined()) {
		return
	}
	log := m.config.Log
	members, changed := m.Members()
	attrs := []any{"name", m.profile.Name, "cluster", m.config.Settings.Cluster.Name}
	if m.Gossip != nil {
		attrs = append(attrs, "id", m.Consensus().Identity().Cluster)
	}
	log.Info("joined the cluster", attrs...)
	for warned := m.warnOfMixUps(members, nil); wait.For(ctx, changed); warned = m.warnOfMixUps(members, warned) {
		before := map[string]roster.State{}
		for _, other := range members {
			before[other.Name] = standing(other)
		}
		members, changed = m.Members()
		for _, other := range members {
			switch standing(other) {
			case before[other.Name]:
			case roster.Alive:
				log.Info("member joined", "member", other.Name)
			case roster.State(roster.Removed):
				log.Info("member removed", "member", other.Name)
			case roster.Left:
				log.Info("member left", "member", other.Name)
			default:
				log.Warn("member failed", "member", other.Name)
			}
		}
	}
}

func standing(m roster.Member) roster.State {
	if m.Status == roster.Removed {
		return roster.State(m.Status)
	}
	return m.State
}
