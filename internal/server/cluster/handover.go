package cluster

import (
	"context"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
)

// stallTimeout is how long the receiver of a handed-over body may leave it unread.
const stallTimeout = time.Minute

// allowStalls lengthens a link's limit on silence, which the kernel applies to
// a full window too.
func allowStalls(link net.Conn) net.Conn {
	if socket, ok := link.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(stallTimeout.Milliseconds()))
			})
		}
	}
	return link
}

func gateChannel(position int) string { return "gate " + strconv.Itoa(position) }

func (m *Member) httpGates() []gates.Gate {
	return slices.DeleteFunc(slices.Clone(m.config.Gates.All()), func(g gates.Gate) bool { return !config.IsHTTP(g.Spec) })
}

// offerGates lets peers hand requests to the HTTP gates.
func (m *Member) offerGates() {
	for i, g := range m.httpGates() {
		_, port, _ := net.SplitHostPort(g.Spec.Listen)
		m.profile.Gates = append(m.profile.Gates, port)
		m.service.handle(m.peers, gateChannel(i), func(conn net.Conn) { g.ServePeer(allowStalls(conn)) })
	}
}

// counterpart finds a peer's gate for our own at position: the one on the same
// port, or else, if it has as many gates, the one in the same place.
func counterpart(own, theirs []string, position int) (int, bool) {
	if slices.Equal(own, theirs) {
		return position, true
	}
	if i := slices.Index(theirs, own[position]); i >= 0 {
		return i, true
	}
	return position, len(own) == len(theirs)
}

// followPeers keeps the peer network and the gates told of the other members.
func (m *Member) followPeers(ctx context.Context) {
	c := m.config
	var before []roster.Member
	for joined := c.Serving.Joined(); ; {
		members, changed := m.Members()
		m.learnAddresses(before, members)
		if m.anotherIsLive(before) && !m.anotherIsLive(members) && c.Apps.Live().Life.State() != drain.Running && !c.Serving.Stopping() {
			c.Gates.QueueFor(c.Settings.Now().StartTimeout) // for as long as a take-over lasts
		}
		for position, g := range m.httpGates() {
			g.SetPeers(m.readyPeers(members, position))
		}
		before = members
		if wait.Closed(joined) {
			joined = nil
			c.Gates.Joined()
		}
		c.Gates.QueueAsBackup(c.Serving.State().Backup && m.anotherIsLive(members) && !c.Serving.Stopping())
		select {
		case <-changed:
		case <-joined:
		case <-ctx.Done():
			return
		}
	}
}

// learnAddresses is for members that have no gossip.
func (m *Member) learnAddresses(before, now []roster.Member) {
	for _, other := range before {
		if other.Peer != "" && !slices.ContainsFunc(now, func(still roster.Member) bool { return still.ID == other.ID }) {
			m.peers.Learn(other.ID, "")
		}
	}
	for _, other := range now {
		if other.Peer != "" {
			m.peers.Learn(other.ID, other.Peer)
		}
	}
}

// takesOurWork tells whether other is a ready server of the same app and group.
func (m *Member) takesOurWork(other roster.Member) bool {
	return other.Status == roster.Ready && !m.IsSelf(other) && other.Group == m.profile.Group && m.SameService(other)
}

func (m *Member) anotherIsLive(members []roster.Member) bool {
	return slices.ContainsFunc(members, func(other roster.Member) bool { return other.Live && m.takesOurWork(other) })
}

func (m *Member) readyPeers(members []roster.Member, position int) (peers []gate.Peer) {
	for _, other := range members {
		if theirs, ok := counterpart(m.profile.Gates, other.Gates, position); ok && m.takesOurWork(other) {
			channel := gateChannel(theirs)
			peers = append(peers, gate.Peer{Key: other.ID + " " + m.service.channelTo(other, channel), Dial: func(ctx context.Context) (net.Conn, error) {
				conn, err := m.Dial(ctx, other, channel)
				return allowStalls(conn), err
			}})
		}
	}
	return peers
}
