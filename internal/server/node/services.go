package node

import (
	"net"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

func (n *node) sameService(m roster.Member) bool {
	return m.SameService(roster.Profile{Service: n.final.Cluster.Service})
}

func serviceChannel(channel, service string) string { return channel + " of " + service }

// handleForService serves channel to members of this service, and to those of none.
func (n *node) handleForService(peers *peer.Net, channel string, serve func(net.Conn)) {
	peers.Handle(channel, serve)
	if service := n.final.Cluster.Service; service != "" {
		peers.Handle(serviceChannel(channel, service), serve)
	}
}

// channelTo names our service, so that m turns us away if it has come back as
// another before we have heard of that.
func (n *node) channelTo(m roster.Member, channel string) string {
	if service := n.final.Cluster.Service; service != "" && m.Service != "" {
		return serviceChannel(channel, service)
	}
	return channel
}

// mixUp says how own and other may be taken for one app although they are two.
func mixUp(own, other roster.Profile) string {
	switch {
	case !own.SameService(other) && own.Group != "" && own.Group == other.Group:
		return "a member of another service has the same --standby-group, so only one of the two apps runs; give each service its own group"
	case (own.Service == "" || other.Service == "") && own.Program != "" && other.Program != "" && own.Program != other.Program:
		return "a member runs a different program, yet the two count as one app and may answer each other's requests; give each app its own --service, or both the same"
	}
	return ""
}

// warnOfMixUps speaks once for each member while it stays as it is. It is given
// what it returned last.
func (n *node) warnOfMixUps(members []roster.Member, warned map[string]string) map[string]string {
	c := n.final.Cluster
	own := roster.Profile{Service: c.Service, Group: c.Group, Program: roster.ProgramDigest(n.Command)}
	found := map[string]string{}
	for _, m := range members {
		if text := mixUp(own, m.Profile); text != "" && m.State == roster.Alive && m.Name != n.final.Name && !n.Settings.Locator {
			if found[m.Name] = text; warned[m.Name] != text {
				n.Log.Warn(text, "member", m.Name)
			}
		}
	}
	return found
}
