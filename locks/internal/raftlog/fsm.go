package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// maxEarly bounds the entries from the feed that wait for their predecessors.
const maxEarly = 64

// state is what an fsm feeds: a store's replica, or a bare machine.
type state interface {
	Apply(*machine.Command)
	Restore(*machine.Machine)
	View() *machine.View
}

// fsm applies committed entries once each, whether raft or the leader's feed
// brings them first. So it may be ahead of what raft thinks it has applied,
// and a snapshot records its own position.
type fsm struct {
	state   state
	log     *slog.Logger
	changed func() // called after entries were applied, with no lock held
	feed    feed
	grown   chan struct{} // the log is due for a snapshot
	resized chan struct{} // size has changed
	size    atomic.Int64  // of the last snapshot that was stored or restored

	mu      sync.Mutex
	applied uint64           // the index of the last entry that had commands
	early   map[uint64]entry // by prev
	bytes   int64            // applied since the last snapshot
	halted  error
}

func newFSM(state state, log *slog.Logger, changed func()) *fsm {
	return &fsm{
		state: state, log: log, changed: changed, early: map[uint64]entry{},
		grown: make(chan struct{}, 1), resized: make(chan struct{}, 1),
	}
}

// Apply implements raft.FSM.
func (f *fsm) Apply(committed *raft.Log) any {
	f.mu.Lock()
	fresh := committed.Index > f.applied
	if fresh {
		f.advance(entry{prev: f.applied, index: committed.Index, data: committed.Data})
	}
	f.mu.Unlock()
	if fresh {
		f.changed()
	}
	return nil
}

// offer takes an entry from the feed.
func (f *fsm) offer(e entry) {
	f.mu.Lock()
	next := e.prev == f.applied
	if next {
		f.advance(e)
	} else if e.prev > f.applied {
		if len(f.early) >= maxEarly {
			clear(f.early) // far behind: raft will bring these
		}
		f.early[e.prev] = e
	}
	f.mu.Unlock()
	if next {
		f.changed()
	}
}

// advance applies e, and the early entries that follow on from it.
func (f *fsm) advance(e entry) {
	for ok := true; ok && f.halted == nil; e, ok = f.early[f.applied] {
		commands, err := batch.Decode(e.data)
		if err != nil {
			// Skipping it would part this copy from the others. Standing still
			// lets the lease lapse.
			f.halted = err
			f.log.Error("cannot follow the cluster's log; is another member newer?", "index", e.index, "error", err)
			return
		}
		f.feed.publish(e)
		for _, c := range commands {
			f.state.Apply(c)
		}
		delete(f.early, e.prev)
		f.applied = e.index
		if f.bytes += int64(len(e.data)); f.outgrown() {
			wait.Wake(f.grown)
		}
	}
}

// Snapshot implements raft.FSM.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bytes = 0
	if f.halted != nil {
		return nil, f.halted
	}
	return snapshot{fsm: f, applied: f.applied, view: f.state.View()}, nil
}

// Restore implements raft.FSM.
func (f *fsm) Restore(source io.ReadCloser) error {
	var applied uint64
	if err := binary.Read(source, binary.BigEndian, &applied); err != nil {
		return fmt.Errorf("cannot read a snapshot: %w", err)
	}
	counted := &io.LimitedReader{R: source, N: math.MaxInt64}
	restored, err := machine.Read(counted)
	if err != nil {
		return err
	}
	f.mu.Lock()
	if applied > f.applied {
		f.state.Restore(restored)
		f.applied, f.bytes = applied, 0
		clear(f.early)
	}
	f.mu.Unlock()
	f.resize(math.MaxInt64 - counted.N)
	f.changed()
	return nil
}

func (f *fsm) resize(size int64) {
	f.size.Store(size)
	wait.Wake(f.resized)
}

type snapshot struct {
	fsm     *fsm
	applied uint64
	view    *machine.View
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	var size int64
	err := binary.Write(sink, binary.BigEndian, s.applied)
	if err == nil {
		size, err = s.view.WriteTo(sink)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	s.fsm.resize(size)
	return sink.Close()
}

func (s snapshot) Release() { s.view.Close() }

// snapshotDue asks again, since a signal may date from before the last snapshot.
func (f *fsm) snapshotDue() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.outgrown()
}

// outgrown lets the log grow as large as the state, so that snapshots cost in
// all no more than a few times what is appended.
func (f *fsm) outgrown() bool { return f.bytes > max(snapshotBytes, f.size.Load()) }
