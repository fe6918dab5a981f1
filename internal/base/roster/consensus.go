package roster

import (
	"context"
	"time"
)

// Identity is what a member keeps beside its raft log, and loses with it.
type Identity struct {
	// ID is random, so a member whose data was wiped returns as a new one.
	ID string `json:"id"`
	// Cluster is empty until the member has founded or heard of one.
	Cluster string `json:"cluster"`
	// Boot counts its starts.
	Boot uint64 `json:"boot"`
	// Peers are the members that it last knew, by ID.
	Peers map[string]Peer `json:"peers"`
	// Version is its cluster's, if that has risen. At a start the log tells it only
	// once there is a quorum.
	Version int `json:"cluster_version,omitempty"`
}

// Peer is a member as gossip last showed it.
type Peer struct {
	Name   string `json:"name"`
	Gossip string `json:"gossip"`
}

// Server is a member that gets the raft log.
type Server struct {
	ID    string
	Voter bool
}

// Change is one step from one raft configuration to the next.
type Change int

// The changes.
const (
	Add Change = iota + 1 // as a non-voter
	Promote
	Demote
	Remove
	HandOver // the leadership
	CatchUp  // changes nothing, and waits until all before it is applied
)

// Consensus is raft, as far as the membership steers it.
type Consensus interface {
	Identity() Identity
	// Found makes a new cluster whose only voter is this member.
	Found() error
	// Adopt stores that this member belongs to the cluster.
	Adopt(cluster string) error
	RememberPeers(map[string]Peer) error
	RememberVersion(int) error

	// Servers is the latest configuration, which may be uncommitted.
	Servers() []Server
	// Leader is empty if none is known.
	Leader() string
	// LeaderChanged has a value after each change. It has one reader.
	LeaderChanged() <-chan struct{}
	// Apply makes a change, as the leader, and waits for it.
	Apply(ctx context.Context, change Change, id string) error
	// Probe asks a server how many entries it is behind this one.
	Probe(ctx context.Context, id string) (lag uint64, err error)
	// ProbedAt is when this member last answered a probe.
	ProbedAt() time.Time

	// Disk is the condition of this member's disk. It never waits for the disk.
	Disk() Disk
	// DiskChanged has a value after each change. It has one reader.
	DiskChanged() <-chan struct{}
	// Broken gives the reason if this member cannot go on. It has one reader.
	Broken() <-chan error
}
