package raftlog

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/internal/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Recover makes the stopped member in dataDir the only voter of a new cluster
// that has its copy of the state, and returns that cluster's id. The id is new
// so that old voters who return can never mix their log with this one.
func Recover(dataDir string, log *slog.Logger) (cluster string, err error) {
	disk, err := openDisk(dataDir, false, log)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	last, err := disk.lastPosition()
	if err != nil {
		return "", err
	}
	if last == 0 {
		return "", fmt.Errorf("--data-dir %s has no copy of a cluster's state to recover", dataDir)
	}
	// The id goes first: if the rest is interrupted, this member is merely cut
	// off, and the command can be run again.
	cluster = randomID()
	if err := disk.change(func(identity *roster.Identity) { identity.Cluster, identity.Peers = cluster, nil }); err != nil {
		return "", err
	}
	id := disk.identity.Load().ID
	_, nowhere := raft.NewInmemTransport(raft.ServerAddress(id))
	replay := rebased{fsm: newFSM(&bareMachine{machine.New()}, log, func() {}), last: last}
	return cluster, raft.RecoverCluster(raftConfig(id, log), replay, disk, disk.stable, disk.snapshots, nowhere, soleVoter(id))
}

func (d *disk) lastPosition() (uint64, error) {
	last, err := d.LastIndex()
	snapshots, listErr := d.snapshots.List()
	if len(snapshots) > 0 {
		last = max(last, snapshots[0].Index)
	}
	return last, errors.Join(err, listErr)
}

// rebased snapshots as of the end of the log. The feed may have taken the state
// further, and the new cluster's entries at those indexes must not be skipped.
type rebased struct {
	*fsm
	last uint64
}

func (r rebased) Snapshot() (raft.FSMSnapshot, error) {
	r.applied = r.last
	return r.fsm.Snapshot()
}

type bareMachine struct{ *machine.Machine }

func (b *bareMachine) Apply(c *machine.Command)   { b.Machine.Apply(c) }
func (b *bareMachine) Restore(m *machine.Machine) { b.Machine = m }
func (b *bareMachine) View() *machine.View        { return b.Machine.View(nil) }
