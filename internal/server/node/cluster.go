package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
	"github.com/fwdsupervisor/fwdsupervisor/membership"
)

const (
	obstacleGlance  = 500 * time.Millisecond
	obstacleRepeats = 5 * time.Second
)

// cluster is a node's membership. A single server has none.
type cluster struct {
	peers      *peer.Net
	gossip     *membership.Cluster // nil if the log is a database
	publishing sync.Mutex
}

// clusterTerms binds the peer port, and says how the store is to take part.
func (n *node) clusterTerms() (*locks.Cluster, error) {
	s, c := n.final, n.final.Cluster
	peers, err := peer.Listen(c.PeerBind.String(), c.Secret)
	if err != nil {
		return nil, fmt.Errorf("cannot open the peer port, which --peer-bind moves: %w", err)
	}
	n.closeLater(peers.Close)
	peers.Trust(c.PeerUsers, n.Log)
	n.cluster = &cluster{peers: peers}
	n.handleForService(peers, restartChannel, n.serveRestart)
	n.holding.beginJoin()
	terms := &locks.Cluster{Net: peers, Terms: roster.Terms{
		Profile: roster.Profile{
			Name: s.Name, Version: n.Version, Weight: c.Weight, Locator: s.Locator, Group: c.Group,
			Service: c.Service, Program: roster.ProgramDigest(n.Command),
			AppVersion: c.AppVersion, Accepts: c.Accepts, Gates: n.offerGates(peers),
		},
		Lease:   c.Lease,
		Rejoin:  c.SuspendOnQuorumLoss,
		Renewed: n.leaseRenewed,
		Lapsed:  n.leaseLapsed,
		Refused: n.refused,
	}}
	if c.Database != "" {
		err = n.useDatabase(terms)
	}
	return terms, err
}

// useDatabase does in the log what gossip does for raft: it says where this
// member's peer port is.
func (n *node) useDatabase(terms *locks.Cluster) error {
	c, listening := n.final.Cluster, terms.Net.Addr()
	ip, err := reachableIP(n.opening, c, listening.IP)
	if err != nil {
		return err
	}
	profile := &terms.Terms.Profile
	profile.ID, profile.Peer = rand.Text(), cmp.Or(c.AdvertisedPeer(listening.Port), &net.TCPAddr{IP: ip, Port: listening.Port}).String()
	terms.Net.Identify(c.Name, profile.ID)
	terms.Database = &locks.Database{URL: c.Database, Cluster: c.Name, Broken: n.markFenced}
	n.waits.set(databaseWait, 1, "waiting for the database to answer")
	defer n.waits.clear(databaseWait)
	return terms.Database.Prepare(n.opening)
}

func (n *node) startGossip() error {
	s := n.final
	advertise := s.Cluster.Advertise
	if bind := s.Cluster.Bind; advertise == nil && bind.IP.IsUnspecified() && bind.Port != 0 {
		ip, err := reachableIP(n.opening, s.Cluster, bind.IP)
		if err != nil {
			return err
		}
		advertise = &net.TCPAddr{IP: ip, Port: bind.Port}
	}
	gossip, err := membership.Start(membership.Config{
		Name:          s.Name,
		ClusterName:   s.Cluster.Name,
		Bind:          s.Cluster.Bind,
		Advertise:     advertise,
		PeerAdvertise: s.Cluster.AdvertisedPeer(n.cluster.peers.Addr().Port),
		Locators:      s.Cluster.Locators,
		FoundAlone:    len(s.Cluster.Locators) == 0,
		Secret:        s.Cluster.Secret,
		Net:           n.cluster.peers,
		Consensus:     n.store.Consensus(),
		Members:       n.store.Members,
		Log:           n.Log,
	})
	if err != nil {
		return err
	}
	n.cluster.gossip = gossip
	// Raft must not be steered once the store has closed.
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := gossip.Run(ctx); err != nil {
			n.refused(err)
		}
	})
	n.closeLater(func() error {
		cancel()
		running.Wait()
		return gossip.Close()
	})
	return nil
}

// joinObstacle says what keeps this member out of its cluster, if anything.
func (n *node) joinObstacle() string {
	if !n.clustered() {
		return ""
	}
	obstacle := n.store.JoinObstacle()
	if obstacle == "" {
		return ""
	}
	return "waiting for " + cmp.Or(n.cluster.obstacle(), obstacle+n.whereIsTwin())
}

// whereIsTwin places another member that has this one's name, if there is one.
func (n *node) whereIsTwin() string {
	members, _ := n.store.Members()
	for _, m := range members {
		if m.Name != n.final.Name || m.State != roster.Alive {
			continue
		}
		if n.cluster.gossip != nil && m.ID != n.store.Consensus().Identity().ID {
			m.Peer = n.cluster.gossip.Address(m.ID)
		}
		if m.Peer != "" && !isClosed(n.lease.taken) {
			return "; its address is " + m.Peer
		}
	}
	return ""
}

// obstacle says why raft has no leader, if there is raft.
func (c *cluster) obstacle() string {
	if c.gossip == nil {
		return ""
	}
	return c.gossip.Obstacle()
}

// explainObstacles logs what the member waits for, until done is closed.
func (n *node) explainObstacles(done <-chan struct{}) {
	var last string
	var logged time.Time
	for {
		select {
		case <-time.After(obstacleGlance):
		case <-done:
			return
		}
		if text := n.joinObstacle(); text != "" && (text != last || time.Since(logged) >= obstacleRepeats) {
			last, logged = text, time.Now()
			n.Log.Info(text)
			n.notifier.Status(text)
		}
	}
}

// awaitJoin returns false if ctx ends first.
func (n *node) awaitJoin(ctx context.Context) bool {
	if n.cluster == nil {
		return true
	}
	joining, cancel := untilClosed(ctx, n.lease.taken, nil)
	defer cancel()
	if n.explainObstacles(joining.Done()); ctx.Err() != nil {
		return false
	}
	// The app of a new cluster, or of its last member to be upgraded, finds the latest version.
	members, _ := n.store.Members()
	n.raiseVersion(n.opening, &roster.Upgrade{Lease: n.final.Cluster.Lease}, members)
	return true
}

// publishStatus tells the other members what this one is doing.
func (n *node) publishStatus() {
	if !n.clustered() {
		return
	}
	n.cluster.publishing.Lock()
	defer n.cluster.publishing.Unlock()
	switch {
	case n.app.isStopping():
		n.store.SetStatus(roster.Stopping)
	case n.life.State() == drain.Running:
		n.store.SetStatus(roster.Ready)
	case n.life.State() == drain.Standby:
		n.store.SetStatus(roster.Standby)
	default:
		n.store.SetStatus(roster.Unready)
	}
}
