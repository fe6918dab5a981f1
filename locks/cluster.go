package locks

import (
	"context"
	"log/slog"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/raftlog"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// Cluster makes a Store one member's copy of a replicated state. Until the
// member has joined, and after it has lapsed, operations give `unavailable`.
type Cluster struct {
	Terms roster.Terms
	// Net carries raft. The Store owns it once Open has succeeded.
	Net *peer.Net
	// Database, if set, is the log in place of raft. It must have been prepared.
	Database *Database
}

func (c *Cluster) open(config store.Config, dataDir string) (*Store, error) {
	config.Terms = new(c.Terms)
	if c.Database != nil {
		inner, err := store.Open(config, c.Database.open(c.Terms.Lease, config.Log))
		return &Store{inner: inner}, err
	}
	log, err := raftlog.Open(raftlog.Config{DataDir: dataDir, Net: c.Net, Lease: c.Terms.Lease, Log: config.Log})
	if err != nil {
		return nil, err
	}
	config.Terms.Profile.ID = log.Identity().ID
	inner, err := store.Open(config, log)
	if err != nil {
		return nil, err
	}
	return &Store{inner: inner, consensus: log}, nil
}

// A single server has no members: for it the methods below do nothing, and Yield
// and RemoveMember fail.

// Consensus is the raft beneath the store, for the membership to steer. It is
// nil if there is none.
func (s *Store) Consensus() roster.Consensus { return s.consensus }

// Members lists the members by name. changed is closed at the next change.
func (s *Store) Members() (members []roster.Member, changed <-chan struct{}) {
	return s.inner.Members()
}

// Version says which commands and formats the cluster's members use. A change
// counts as one of Members.
func (s *Store) Version() int { return s.inner.Version() }

// RaiseVersion has the cluster use the latest version that this program
// understands. Members that do not understand it can no longer take part.
func (s *Store) RaiseVersion(ctx context.Context) error {
	return s.inner.RaiseVersion(ctx, roster.LatestVersion)
}

// JoinObstacle says what keeps this member from joining, as a phrase to follow
// "waiting for". It is empty once it has joined.
func (s *Store) JoinObstacle() string { return s.inner.JoinObstacle() }

// SetAppVersion changes this member's, by the rules for joining, or gives `conflict`.
func (s *Store) SetAppVersion(ctx context.Context, version string, accepts []string) error {
	return s.inner.SetAppVersion(ctx, version, accepts)
}

// SetStatus tells the other members what this one is doing. It does not block.
func (s *Store) SetStatus(status roster.Status) { s.inner.SetStatus(status) }

// SetDetail tells them more, from cluster version 2 on. It does not block.
func (s *Store) SetDetail(detail roster.Detail) { s.inner.SetDetail(detail) }

// RemoveMember has a member that has left or failed count as roster.Removed, or gives `conflict`.
func (s *Store) RemoveMember(ctx context.Context, name string) error {
	return s.inner.RemoveMember(ctx, name)
}

// Yield makes this member unready if at least minReady other servers of its
// service are ready, and else gives `conflict`.
func (s *Store) Yield(ctx context.Context, minReady int) error { return s.inner.Yield(ctx, minReady) }

// Resign has this member lapse now and for good, telling its sessions.
func (s *Store) Resign() { s.inner.Resign() }

// Leave has this member recorded as left, which frees all that it holds. The
// store keeps following the log, and takes no more requests.
func (s *Store) Leave(ctx context.Context) error { return s.inner.Leave(ctx) }

// Recover makes the stopped member in dataDir the only voter of a new cluster
// that has its copy of the state, and returns that cluster's id.
func Recover(dataDir string, log *slog.Logger) (cluster string, err error) {
	return raftlog.Recover(dataDir, false, log)
}

// Salvage is Recover for a folder that is damaged. It gives up the changes from
// the first damaged one on.
func Salvage(dataDir string, log *slog.Logger) (cluster string, err error) {
	return raftlog.Recover(dataDir, true, log)
}
