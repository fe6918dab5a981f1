package report

import (
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// Member is one row of GET /v1/members.
type Member struct {
	Name  string       `json:"name"`
	State roster.State `json:"state"`
	// Status is empty unless it is alive.
	Status roster.Status `json:"status,omitempty"`
	roster.Detail
	Role    string `json:"role"`
	Voter   bool   `json:"voter"`
	Leader  bool   `json:"leader"`
	Weight  int    `json:"weight"`
	Address string `json:"address,omitempty"`
	Service string `json:"service,omitempty"`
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

// Members is the reply to GET /v1/members.
func (v *View) Members() []Member {
	self := v.Shared.Member()
	if self == nil {
		alone := Member{Name: v.Name(), State: roster.Alive, Status: roster.Unready, Role: "server", Voter: true, Leader: true, Critical: true}
		alone.Service, alone.Version = v.Settings.Cluster.Service, v.Version
		if _, alone.Detail = v.Serving.Describe(); v.Apps.Live().Ready() {
			alone.Status = roster.Ready
		}
		return []Member{alone}
	}
	known, _ := self.Members()
	known = slices.DeleteFunc(known, func(m roster.Member) bool { return m.Status == roster.Removed })
	leader := ""
	if self.Gossip != nil {
		leader = self.Consensus().Leader()
	}
	members := make([]Member, len(known))
	for i, m := range known {
		members[i] = Member{
			Name: m.Name, State: m.State, Status: m.Status, Detail: m.Detail, Role: "server", Weight: m.Weight,
			Address: m.Peer, Version: m.Version, Service: m.Service, AppVersion: m.AppVersion, Group: m.Group, Live: m.Live,
		}
		if m.Locator {
			members[i].Role = "locator"
		}
		if self.Gossip != nil {
			members[i].Address, members[i].Leader = self.Gossip.Address(m.ID), m.ID == leader
		}
	}
	if self.Gossip != nil {
		addVotes(members, known, self.Consensus().Servers(), self.Gossip.Disks())
	}
	return members
}

func addVotes(members []Member, known []roster.Member, servers []roster.Server, disks map[string]roster.Disk) {
	voters := slices.DeleteFunc(servers, func(s roster.Server) bool { return !s.Voter })
	var working []*Member // the voters that can store an entry
	for i, m := range known {
		members[i].Voter = slices.Contains(voters, roster.Server{ID: m.ID, Voter: true})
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
