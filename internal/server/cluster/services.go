package cluster

import (
	"context"
	"net"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// A service names an app. The empty one matches any.
type service string

func (s service) qualify(channel string) string { return channel + " of " + string(s) }

// handle serves channel to members of this service, and to those of none.
func (s service) handle(peers *peer.Net, channel string, serve func(net.Conn)) {
	if peers.Handle(channel, serve); s != "" {
		peers.Handle(s.qualify(channel), serve)
	}
}

// channelTo names our service, so that other turns us away if it has come back
// as another before we have heard of that.
func (s service) channelTo(other roster.Member, channel string) string {
	if s != "" && other.Service != "" {
		return s.qualify(channel)
	}
	return channel
}

// SameService tells whether other counts as a server of this one's app.
func (m *Member) SameService(other roster.Member) bool { return other.SameService(m.profile) }

// Dial connects to a channel of another member of this service.
func (m *Member) Dial(ctx context.Context, other roster.Member, channel string) (net.Conn, error) {
	return m.peers.Dial(ctx, other.ID, m.service.channelTo(other, channel))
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
func (m *Member) warnOfMixUps(members []roster.Member, warned map[string]string) map[string]string {
	found := map[string]string{}
	for _, other := range members {
		if text := mixUp(m.profile, other.Profile); text != "" && other.State == roster.Alive && !m.IsSelf(other) && !m.profile.Locator {
			if found[other.Name] = text; warned[other.Name] != text {
				m.config.Log.Warn(text, "member", other.Name)
			}
		}
	}
	return found
}
