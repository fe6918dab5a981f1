package raftlog

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/internal/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/roster"
)

const probeChannel = "probe"

// Identity implements roster.Consensus.
func (l *Log) Identity() roster.Identity { return *l.disk.identity.Load() }

func soleVoter(id string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
}

// Found implements roster.Consensus.
func (l *Log) Found() error {
	if err := l.raft.BootstrapCluster(soleVoter(l.Identity().ID)).Error(); err != nil {
		return fmt.Errorf("cannot found a cluster: %w", err)
	}
	return l.Adopt(randomID())
}

// Adopt implements roster.Consensus. Raft hears no peer until it has returned.
func (l *Log) Adopt(cluster string) error {
	if err := l.disk.change(func(identity *roster.Identity) { identity.Cluster = cluster }); err != nil {
		return fmt.Errorf("cannot store the cluster's id in --data-dir %s: %w", l.config.DataDir, err)
	}
	l.config.Net.Identify(cluster, l.Identity().ID)
	return nil
}

// RememberPeers implements roster.Consensus.
func (l *Log) RememberPeers(peers map[string]roster.Peer) error {
	return l.disk.change(func(identity *roster.Identity) { identity.Peers = peers })
}

// RememberVersion implements roster.Consensus.
func (l *Log) RememberVersion(version int) error {
	return l.disk.change(func(identity *roster.Identity) { identity.Version = version })
}

// Servers implements roster.Consensus.
func (l *Log) Servers() []roster.Server {
	var servers []roster.Server
	for _, s := range l.raft.GetConfiguration().Configuration().Servers {
		servers = append(servers, roster.Server{ID: string(s.ID), Voter: s.Suffrage == raft.Voter})
	}
	return servers
}

// Leader implements roster.Consensus.
func (l *Log) Leader() string {
	_, id := l.raft.LeaderWithID()
	return string(id)
}

// LeaderChanged implements roster.Consensus.
func (l *Log) LeaderChanged() <-chan struct{} { return l.leaderChanged }

// Apply implements roster.Consensus.
func (l *Log) Apply(ctx context.Context, change roster.Change, id string) error {
	server, address := raft.ServerID(id), raft.ServerAddress(id)
	done := make(chan error, 1)
	go func() {
		switch change {
		case roster.Add:
			done <- l.raft.AddNonvoter(server, address, 0, l.timeout).Error()
		case roster.Promote:
			done <- l.raft.AddVoter(server, address, 0, l.timeout).Error()
		case roster.Demote:
			done <- l.raft.DemoteVoter(server, 0, l.timeout).Error()
		case roster.Remove:
			done <- l.raft.RemoveServer(server, 0, l.timeout).Error()
		case roster.CatchUp:
			done <- l.raft.Barrier(l.timeout).Error()
		case roster.HandOver:
			done <- l.raft.LeadershipTransferToServer(server, address).Error()
		}
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Probe implements roster.Consensus.
func (l *Log) Probe(ctx context.Context, id string) (lag uint64, err error) {
	own := l.raft.LastIndex()
	conn, err := l.config.Net.Dial(ctx, id, probeChannel)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var theirs uint64
	err = peer.ReadJSON(conn, &theirs)
	return own - min(own, theirs), err
}

// ProbedAt implements roster.Consensus.
func (l *Log) ProbedAt() time.Time {
	if at := l.probedAt.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// serveProbe stays silent while the disk fails, since this member then cannot
// stand behind a vote.
func (l *Log) serveProbe(conn net.Conn) {
	defer conn.Close()
	if !l.disk.failing.Load() {
		l.probedAt.Store(new(time.Now()))
		_ = peer.WriteJSON(conn, l.raft.LastIndex())
	}
}
