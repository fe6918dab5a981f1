package raftlog

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// A strictMachine fails at a repeat or a gap, which a machine would pass over.
type strictMachine struct {
	bareMachine
	t rapid.TB
}

func (s *strictMachine) Apply(c *machine.Command) {
	if result, _ := s.Machine.Apply(c); result.Ignored {
		s.t.Fatalf("command %d came after %d", c.Number, s.Progress(1).Applied)
	}
}

func strictFSM(t rapid.TB) (*fsm, func() int) {
	state := &strictMachine{bareMachine{machine.New()}, t}
	return newFSM(state, quiet, func() {}), func() int { return int(state.Progress(1).Applied) }
}

// committed returns entries of one command each. Raft's own entries leave gaps
// between their indexes.
func committed(gaps ...uint64) (entries []entry) {
	outbox, prev := batch.NewOutbox(), uint64(0)
	for i, gap := range gaps {
		outbox.Add(&machine.Command{Run: 1, Number: uint64(i + 1), Op: machine.OpStartRun})
		entries = append(entries, entry{prev: prev, index: prev + gap, data: outbox.Next(context.Background())})
		outbox.Settle(1, uint64(i+1))
		prev += gap
	}
	return entries
}

func fromRaft(f *fsm, entries ...entry) {
	for _, e := range entries {
		f.Apply(&raft.Log{Index: e.index, Data: e.data})
	}
}

type sink struct {
	raft.SnapshotSink
	data bytes.Buffer
}

func (s *sink) Write(p []byte) (int, error) { return s.data.Write(p) }
func (s *sink) Close() error                { return nil }

func copyState(t rapid.TB, from raft.FSM, to *fsm) {
	var stored sink
	taken, err := from.Snapshot()
	if err == nil {
		err = taken.Persist(&stored)
	}
	if err == nil {
		err = to.Restore(io.NopCloser(&stored.data))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachEntryAppliesOnceWhoeverBringsIt(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		entries := committed(rapid.SliceOfN(rapid.Uint64Range(1, 3), 30, 30).Draw(t, "gaps")...)
		follower, applied := strictFSM(t)
		for position := 0; position < len(entries); { // of raft
			before := applied()
			ahead := min(position+rapid.IntRange(0, 4).Draw(t, "ahead"), len(entries)-1)
			switch rapid.SampledFrom([]string{"feed", "raft", "feed", "old feed", "restart", "install"}).Draw(t, "step") {
			case "raft":
				fromRaft(follower, entries[position])
				position++
			case "feed":
				if follower.offer(entries[ahead]); ahead == before && applied() == before {
					t.Fatal("the next entry waited for raft")
				}
			case "old feed":
				follower.offer(entries[position/2])
			case "restart":
				old := follower
				follower, applied = strictFSM(t)
				copyState(t, old, follower)
			case "install":
				leader, _ := strictFSM(t)
				position = ahead + 1
				fromRaft(leader, entries[:position]...)
				copyState(t, leader, follower)
			}
			if applied() < max(before, position) {
				t.Fatalf("at %d after %d, with raft at %d", applied(), before, position)
			}
		}
	})
}

func TestAnEarlyEntryFollowsItsPredecessorAtOnce(t *testing.T) {
	f, applied := strictFSM(t)
	entries := committed(2, 1, 3)
	f.offer(entries[2])
	f.offer(entries[1])
	logtest.Equal(t, applied(), 0)
	fromRaft(f, entries[0])
	logtest.Equal(t, applied(), 3)
}

func TestARecoveredCopyThatWasAheadOfItsLogSkipsNothing(t *testing.T) {
	old, _ := strictFSM(t)
	entries := committed(1, 1, 1, 1)
	fromRaft(old, entries[0])
	old.offer(entries[1])
	old.offer(entries[2])
	recovered, applied := strictFSM(t)
	copyState(t, rebased{fsm: old, last: 1}, recovered)
	fromRaft(recovered, entry{index: 2, data: entries[3].data})
	logtest.Equal(t, applied(), 4)
}

func TestAnEntryFromANewerProgramHaltsTheCopy(t *testing.T) {
	f, applied := strictFSM(t)
	entries := committed(1, 2)
	fromRaft(f, entries[0], entry{index: 2, data: []byte{99}}, entries[1])
	logtest.Equal(t, applied(), 1)
	_, err := f.Snapshot()
	wantError(t, err, "format")
}
