package raftlog

import (
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// maxEarly bounds the entries from the feed that wait for their predecessors.
const maxEarly = 64

// state is what an fsm feeds: a store's replica, or a bare machine.
type state interface {
	Apply(*machine.Command)
	Restore(*machine.Machine)
	Snapshot() []byte
}

// fsm applies committed entries once each, whether raft or the leader's feed
// brings them first. So it may be ahead of what raft thinks it has applied,
// and a snapshot records its own position.
type fsm struct {
	state   state
	log     *slog.Logger
	changed func() // called after entries were applied, with no lock held
	feed    feed
	grown   chan struct{}

	mu      sync.Mutex
	applied uint64           // the index of the last entry that had commands
	early   map[uint64]entry // by prev
	bytes   int              // applied since the last snapshot
	halted  error
}

func newFSM(state state, log *slog.Logger, changed func()) *fsm {
	return &fsm{state: state, log: log, changed: changed, grown: make(chan struct{}, 1), early: map[uint64]entry{}}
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
		if f.bytes += len(e.data); f.bytes > snapshotBytes {
			nudge(f.grown)
		}
	}
}

// Snapshot implements raft.FSM.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bytes = 0
	return snapshot{applied: f.applied, machine: f.state.Snapshot()}, f.halted
}

// Restore implements raft.FSM.
func (f *fsm) Restore(source io.ReadCloser) error {
	data, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	if len(data) < 8 {
		return errors.New("the snapshot is cut short")
	}
	applied := binary.BigEndian.Uint64(data)
	restored, err := machine.Restore(data[8:])
	if err != nil {
		return err
	}
	f.mu.Lock()
	if applied > f.applied {
		f.state.Restore(restored)
		f.applied = applied
		clear(f.early)
	}
	f.mu.Unlock()
	f.changed()
	return nil
}

type snapshot struct {
	applied uint64
	machine []byte
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	err := binary.Write(sink, binary.BigEndian, s.applied)
	if err == nil {
		_, err = sink.Write(s.machine)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
