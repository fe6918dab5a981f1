package node

import (
	"context"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// Member is one row of GET /v1/members.
type Member struct {
	Name  string       `json:"name"`
	State roster.State `json:"state"`
	// Status is empty unless it is alive.
	Status  roster.Status `json:"status,omitempty"`
	Role    string        `json:"role"`
	Voter   bool          `json:"voter"`
	Leader  bool          `json:"leader"`
	Weight  int           `json:"weight"`
	Address string        `json:"address,omitempty"`
	Service string        `json:"service,omitempty"`
	// Version is its supervisor's. The first release does not tell it.
	Version    string `json:"version,omitempty"`
	AppVersion string `json:"app_version,omitempty"`
	Group      string `json:"group,omitempty"`
	// Live says that it is the one of its group whose app is active.
	Live bool `json:"live,omitempty"`
	// Disk is "slow", "stalled", "full" or "failing", or empty if no trouble is known.
	Disk string `json:"disk,omitempty"`
	// Critical says that the loss of this member alone would stop the cluster.
	Critical bool `json:"critical"`
}

func (n *node) members() []Member {
	if !n.clustered() {
		alone := Member{Name: n.name(), State: roster.Alive, Status: roster.Unready, Role: "server", Voter: true, Leader: true, Critical: true}
		alone.Service, alone.Version = n.Settings.Cluster.Service, n.Version
		if n.life.State() == drain.Running {
			alone.Status = roster.Ready
		}
		return []Member{alone}
	}
	known, _ := n.store.Members()
	members := make([]Member, len(known))
	for i, m := range known {
		members[i] = Member{
			Name: m.Name, State: m.State, Status: m.Status, Role: "server", Weight: m.Weight,
			Address: m.Peer, Version: m.Version, Service: m.Service, AppVersion: m.AppVersion, Group: m.Group, Live: m.Live,
		}
		if m.Locator {
			members[i].Role = "locator"
		}
	}
	if n.cluster.gossip != nil {
		n.addVotes(members, known)
	}
	return members
}

func (n *node) addVotes(members []Member, known []roster.Member) {
	consensus := n.store.Consensus()
	voters := slices.DeleteFunc(consensus.Servers(), func(s roster.Server) bool { return !s.Voter })
	disks := n.cluster.gossip.Disks()
	var working []*Member // the voters that can store an entry
	for i, m := range known {
		members[i].Voter = slices.Contains(voters, roster.Server{ID: m.ID, Voter: true})
		members[i].Leader = m.ID == consensus.Leader()
		members[i].Address = n.cluster.gossip.Address(m.ID)
		if m.State != roster.Alive {
			continue
		}
		if disks[m.ID] != roster.DiskOK {
			members[i].Disk = disks[m.ID].String()
		}
		if members[i].Voter && disks[m.ID].Works() {
			working = append(working, &members[i])
		}
	}
	if len(working) <= len(voters)/2 {
		for i := range members {
			members[i].Critical = members[i].Voter
		}
	}
	for _, m := range working {
		m.Critical = len(working)-1 <= len(voters)/2
	}
}

// awaitBrokenLog returns the reason if this member's copy of the log is beyond use.
func (n *node) awaitBrokenLog(ctx context.Context) error {
	if n.cluster.gossip == nil {
		return nil
	}
	select {
	case err := <-n.store.Consensus().Broken():
		return err
	case <-ctx.Done():
		return nil
	}
}

// logMembers says who comes and goes, from when this member has joined.
func (n *node) logMembers(ctx context.Context) error {
	select {
	case <-n.lease.taken:
	case <-ctx.Done():
		return nil
	}
	var before map[string]roster.State
	var warned map[string]string
	for {
		members, changed := n.store.Members()
		now := make(map[string]roster.State, len(members))
		for _, m := range members {
			now[m.Name] = m.State
			switch {
			case before == nil || before[m.Name] == m.State:
			case m.State == roster.Alive:
				n.Log.Info("member joined", "member", m.Name)
			case m.State == roster.Left:
				n.Log.Info("member left", "member", m.Name)
			default:
				n.Log.Warn("member failed", "member", m.Name)
			}
		}
		if before == nil {
			log := n.Log.With("name", n.final.Name, "cluster", n.final.Cluster.Name)
			if n.cluster.gossip != nil {
				log = log.With("id", n.store.Consensus().Identity().Cluster)
			}
			log.Info("joined the cluster")
		}
		before, warned = now, n.warnOfMixUps(members, warned)
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}
