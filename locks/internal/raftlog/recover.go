package raftlog

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Recover makes the stopped member in dataDir the only voter of a new cluster
// that has its copy of the state, and returns that cluster's id. The id is new
// so that old voters who return can never mix their log with this one.
//
// With salvage, damage costs the entries from there on, and is otherwise refused.
func Recover(dataDir string, salvage bool, log *slog.Logger) (cluster string, err error) {
	disk := newDisk(dataDir, log)
	disk.salvage = salvage
	defer func() { err = errors.Join(err, disk.Close()) }()
	if _, err := os.Stat(disk.folder); err != nil {
		return "", disk.unusable(err)
	}
	if err := disk.load(); err != nil {
		return "", disk.unusable(err)
	}
	last := disk.lastPosition()
	if last == 0 {
		return "", fmt.Errorf("--data-dir %s has no copy of a cluster's state to recover", dataDir)
	}
	// The id goes first: if the rest is interrupted, this member is merely cut
	// off, and the command can be run again.
	cluster = randomID()
	if err := disk.change(func(identity *roster.Identity) { identity.Cluster, identity.Peers = cluster, nil }); err != nil {
		return "", err
	}
	if salvage {
		if err := disk.dropDamage(); err != nil {
			return "", err
		}
	}
	id := disk.identity().ID
	_, nowhere := raft.NewInmemTransport(raft.ServerAddress(id))
	bare := &bareMachine{machine.New()}
	replay := cutOff{rebased{fsm: newFSM(bare, log, func() {}), last: last}, bare}
	return cluster, raft.RecoverCluster(raftConfig(id, log), replay, disk, disk.stable, disk.snapshots, nowhere, soleVoter(id))
}

func (d *disk) snapshotIndex() uint64 {
	if info := d.snapshots.newest(); info != nil {
		return info.Index
	}
	return 0
}

// lastPosition is how far the entries go on from the snapshot, with no gap.
func (d *disk) lastPosition() uint64 {
	last := d.segments.reach(d.snapshotIndex())
	if n := len(d.recent); n > 0 && d.recent[0].Index <= last+1 {
		last = max(last, d.recent[n-1].Index)
	}
	return last
}

// dropDamage stores what was salvaged as the whole log.
func (d *disk) dropDamage() error {
	last := d.lastPosition()
	unused, err := d.rearrange(0, last, true)
	if unused.remove(); err != nil {
		return err
	}
	d.log.Info("salvaged the log", "last_index", last)
	return replaceContent(filepath.Join(d.folder, journalName), nil, journalSize)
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

// cutOff snapshots with all members marked, since none of them is running.
type cutOff struct {
	rebased
	machine *bareMachine
}

func (c cutOff) Snapshot() (raft.FSMSnapshot, error) {
	c.machine.CutOffAll()
	return c.rebased.Snapshot()
}

type bareMachine struct{ *machine.Machine }

func (b *bareMachine) Apply(c *machine.Command)   { b.Machine.Apply(c) }
func (b *bareMachine) Restore(m *machine.Machine) { b.Machine = m }
func (b *bareMachine) View() *machine.View        { return b.Machine.View(nil) }
