package node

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
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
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

func isHTTP(spec gate.Spec) bool { return spec.Scheme != "tcp" }

func gateChannel(position int) string { return "gate " + strconv.Itoa(position) }

func (n *node) httpGates() (gates []openGate, ports []string) {
	for _, g := range n.gates {
		if isHTTP(g.spec) {
			_, port, _ := net.SplitHostPort(g.spec.Listen)
			gates, ports = append(gates, g), append(ports, port)
		}
	}
	return gates, ports
}

// offerGates lets peers hand requests to the HTTP gates, and returns their ports.
func (n *node) offerGates(peers *peer.Net) []string {
	gates, ports := n.httpGates()
	for i, g := range gates {
		n.handleForService(peers, gateChannel(i), func(conn net.Conn) { g.ServePeer(allowStalls(conn)) })
	}
	return ports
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
func (n *node) followPeers(ctx context.Context) error {
	gates, ports := n.httpGates()
	joined := n.lease.taken
	var before []roster.Member
	for {
		members, changed := n.store.Members()
		n.learnAddresses(before, members)
		if n.anotherIsLive(before) && !n.anotherIsLive(members) && n.life.State() != drain.Running && !n.app.isStopping() {
			n.holding.begin(n.Settings.StartTimeout) // for as long as a take-over lasts
		}
		for position, g := range gates {
			g.SetPeers(n.readyPeers(members, ports, position))
		}
		before = members
		if isClosed(joined) {
			joined = nil
			n.holding.endJoin()
		}
		n.holding.setBackup(n.isBackup() && n.anotherIsLive(members) && !n.app.isStopping())
		select {
		case <-changed:
		case <-joined:
		case <-ctx.Done():
			return nil
		}
	}
}

// learnAddresses is for members that have no gossip.
func (n *node) learnAddresses(before, now []roster.Member) {
	for _, m := range before {
		if m.Peer != "" && !slices.ContainsFunc(now, func(still roster.Member) bool { return still.ID == m.ID }) {
			n.cluster.peers.Learn(m.ID, "")
		}
	}
	for _, m := range now {
		if m.Peer != "" {
			n.cluster.peers.Learn(m.ID, m.Peer)
		}
	}
}

// anotherIsLive tells whether another member of this one's group takes work.
func (n *node) anotherIsLive(members []roster.Member) bool {
	return slices.ContainsFunc(members, func(m roster.Member) bool {
		return m.Live && m.Status == roster.Ready && m.Group == n.final.Cluster.Group && m.Name != n.final.Name && n.sameService(m)
	})
}

func (n *node) readyPeers(members []roster.Member, ports []string, position int) (peers []gate.Peer) {
	for _, m := range members {
		theirs, ok := counterpart(ports, m.Gates, position)
		if !ok || m.Status != roster.Ready || m.Name == n.final.Name || m.Group != n.final.Cluster.Group || !n.sameService(m) {
			continue
		}
		channel := n.channelTo(m, gateChannel(theirs))
		peers = append(peers, gate.Peer{Key: m.ID + " " + channel, Dial: func(ctx context.Context) (net.Conn, error) {
			conn, err := n.cluster.peers.Dial(ctx, m.ID, channel)
			return allowStalls(conn), err
		}})
	}
	return peers
}

// handedOverHook comes last, since these requests need nothing of this server
// but its sockets.
func (n *node) handedOverHook() drain.Hook {
	hook := n.handedOver.Hook("handed-over requests", drain.Last)
	hook.Suspend = inTurn(func(context.Context, *drain.Step) error {
		n.handedOver.Record()
		for _, g := range n.gates {
			g.StopListening()
		}
		return nil
	}, hook.Suspend)
	return hook
}
