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

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

const (
	// The log is compacted after this many entries or bytes, and in proportion
	// more once the state is larger than that.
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

	stores    stores
	health    *health
	transport transport
	trying    sync.Mutex // held by a trial of the disk
	reloading sync.Mutex // held to change raft's settings
	// What a member knows that its blocked disk keeps from raft.
	claim          atomic.Pointer[claim]
	endedTerm      atomic.Uint64 // in which it led
	leadersServers atomic.Pointer[[]roster.Server]
	diskChanged    chan struct{}
	broken         chan error

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// One signal for the forwarder, and one for the membership.
	reroute, leaderChanged chan struct{}
}

// Open opens the data folder. Raft starts with Start.
func Open(config Config) (*Log, error) {
	disk, err := openDisk(config.DataDir, config.Log)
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
		diskChanged:   make(chan struct{}, 1),
		broken:        make(chan error, 1),
	}
	l.health = newHealth(l.timeout)
	disk.snapshots.onDamage = l.noteBroken
	l.stores = stores{logs: disk, stable: disk.stable, snapshots: disk.snapshots, trial: func() error { return tryWriting(l.disk.folder) }}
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
	err := l.startRaft(config)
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
			l.noteLeaderChange()
		}
		return false
	}))
	l.config.Net.Handle(forwardChannel, l.serveFollower)
	l.config.Net.Handle(probeChannel, l.serveProbe)
	l.config.Net.SetProtocol(identity.Version)
	l.config.Net.Identify(identity.Cluster, identity.ID)
	l.running.Go(l.forward)
	l.running.Go(l.compact)
	l.running.Go(l.watchRoom)
	l.running.Go(l.reportDisk)
	l.running.Go(l.bypassBlockedDisk)
	return nil
}

// startRaft has a goroutine to lose, since raft reads the log as it starts.
func (l *Log) startRaft(config *raft.Config) error {
	retrying := &retryingStore{
		LogStore: l.stores.logs, StableStore: l.stores.stable, health: l.health, ctx: l.ctx,
		unreadable: l.noteUnreadable, readTimeout: 2 * l.timeout,
	}
	logs, err := raft.NewLogCache(cachedEntries, retrying)
	if err != nil {
		return err
	}
	l.transport = newTransport(l, config.Logger)
	var started *raft.Raft
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the log in %s is damaged: %v", l.disk.folder, cause)
			}
		}()
		started, err = raft.NewRaft(config, l.fsm, logs, retrying, watchedSnapshots{l.stores.snapshots, l.health}, l.transport)
	}()
	select {
	case <-done:
		l.raft = started
		return err
	case unreadable := <-l.broken:
		l.cancel()
		<-done
		l.raft = started
		return unreadable
	}
}

// compact bounds the log's size where raft would bound only its length.
func (l *Log) compact() {
	for {
		select {
		case <-l.fsm.resized:
			threshold := uint64(max(snapshotEntries, l.fsm.size.Load()/(snapshotBytes/snapshotEntries)))
			l.reload(func(c *raft.ReloadableConfig) { c.SnapshotThreshold = threshold })
		case <-l.fsm.grown:
			if !l.fsm.snapshotDue() {
				continue
			}
			if err := l.raft.Snapshot().Error(); err != nil {
				l.config.Log.Debug("cannot take a snapshot now", "error", err)
			}
		case <-l.ctx.Done():
			return
		}
	}
}

// reload changes raft's settings.
func (l *Log) reload(edit func(*raft.ReloadableConfig)) {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	config := l.raft.ReloadableConfig()
	if edit(&config); config != l.raft.ReloadableConfig() {
		_ = l.raft.ReloadConfig(config) // it refuses only a timeout below l.timeout, or an election's below the heartbeat's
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
	return l.unlessStalled(func() (err error) {
		if stopped != nil {
			err = stopped.Error()
		}
		l.running.Wait()
		return errors.Join(err, l.health.watch(0, l.disk.Close))
	})
}
