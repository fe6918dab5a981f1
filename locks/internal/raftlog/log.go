// Package raftlog is the log of a cluster, on hashicorp/raft. A member sends
// its commands to the leader in batches, again and again until it has applied
// them itself; the machine sees to it that each counts once.
package raftlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/internal/peer"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

const (
	// The log is compacted after this many entries or bytes.
	snapshotEntries = 8192
	snapshotBytes   = 64 << 20
	trailingEntries = 1024
	cachedEntries   = 128
	// linger is how long the last leader waits for the others to hang up, so
	// that they learn that their own leave was committed.
	linger = 500 * time.Millisecond
)

// Config says how to open a Log.
type Config struct {
	DataDir string
	// Net is closed with the log.
	Net *peer.Net
	// Lease sizes raft's timeouts, so that an election fits well inside it.
	Lease time.Duration
	Log   *slog.Logger
}

// Log implements store.Log and roster.Consensus.
type Log struct {
	config   Config
	timeout  time.Duration // of an election
	disk     *disk
	outbox   *batch.Outbox
	fsm      *fsm
	raft     *raft.Raft
	started  atomic.Bool
	probedAt atomic.Pointer[time.Time]

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// One signal for the forwarder, and one for the membership.
	reroute, leaderChanged chan struct{}
}

// Open opens the data folder. Raft starts with Start.
func Open(config Config) (*Log, error) {
	disk, err := openDisk(config.DataDir, true, config.Log)
	if err != nil {
		return nil, err
	}
	l := &Log{
		config:        config,
		timeout:       min(max(config.Lease/10, 50*time.Millisecond), 500*time.Millisecond),
		disk:          disk,
		outbox:        batch.NewOutbox(),
		reroute:       make(chan struct{}, 1),
		leaderChanged: make(chan struct{}, 1),
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

func raftConfig(id string, log *slog.Logger) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(id)
	config.Logger = raftLogger(log)
	config.SnapshotInterval = 10 * time.Second
	config.SnapshotThreshold = snapshotEntries
	config.TrailingLogs = trailingEntries
	config.BatchApplyCh = true
	config.ShutdownOnRemove = false
	// Followers hear of commits from the feed, so this can be lazy.
	config.CommitTimeout = 500 * time.Millisecond
	return config
}

// Start implements store.Log.
func (l *Log) Start(replica store.Replica) error {
	identity := l.Identity()
	config := raftConfig(identity.ID, l.config.Log)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = l.timeout, l.timeout, l.timeout
	l.fsm = newFSM(replica, l.config.Log, func() {
		l.outbox.Settle(replica.Applied())
		replica.Deliver()
	})
	logs, err := raft.NewLogCache(cachedEntries, &replacingStore{LogStore: l.disk, ctx: l.ctx})
	if err == nil {
		l.raft, err = raft.NewRaft(config, l.fsm, logs, l.disk.stable, l.disk.snapshots, newTransport(l, config.Logger))
	}
	if err == nil && identity.Cluster == "" && len(l.Servers()) > 0 {
		// A founding was cut short, and nobody could join a cluster with no id.
		identity.Cluster = randomID()
		err = l.Adopt(identity.Cluster)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("cannot start from --data-dir %s: %w", l.config.DataDir, err), l.Close())
	}
	l.started.Store(true)
	l.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.LeaderObservation); ok {
			nudge(l.reroute)
			nudge(l.leaderChanged)
		}
		return false
	}))
	l.config.Net.Handle(forwardChannel, l.serveFollower)
	l.config.Net.Handle(probeChannel, l.serveProbe)
	l.config.Net.SetProtocol(identity.Version)
	l.config.Net.Identify(identity.Cluster, identity.ID)
	l.running.Go(l.forward)
	l.running.Go(l.compact)
	return nil
}

func nudge(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// compact bounds the log's size where raft would bound only its length.
func (l *Log) compact() {
	for {
		select {
		case <-l.fsm.grown:
			if err := l.raft.Snapshot().Error(); err != nil {
				l.config.Log.Debug("cannot take a snapshot now", "error", err)
			}
		case <-l.ctx.Done():
			return
		}
	}
}

// Append implements store.Log.
func (l *Log) Append(c *machine.Command) { l.outbox.Add(c) }

// Unread implements store.Log.
func (l *Log) Unread() error { return nil }

// Close implements store.Log.
func (l *Log) Close() error {
	if l.raft != nil && l.raft.State() == raft.Leader {
		l.fsm.feed.awaitNone(linger)
	}
	l.cancel()
	var stopped raft.Future
	if l.raft != nil {
		stopped = l.raft.Shutdown()
	}
	// Raft waits for calls to silent peers, which only this ends.
	_ = l.config.Net.Close()
	var err error
	if stopped != nil {
		err = stopped.Error()
	}
	l.running.Wait()
	return errors.Join(err, l.disk.Close())
}
