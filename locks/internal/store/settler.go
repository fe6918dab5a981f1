package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const settleInterval = time.Second

// A settler ends the records of one-phase commits that are left in doubt, once
// their database shows that they have ended. Until then the commit may be on its
// way, however long ago its member died.
type settler struct {
	*proposer
	life    context.Context
	stop    context.CancelFunc
	marks   map[string]wire.OnePhase // by transaction
	running bool
}

func newSettler(p *proposer) *settler {
	life, stop := context.WithCancel(context.Background())
	return &settler{proposer: p, life: life, stop: stop, marks: map[string]wire.OnePhase{}}
}

func (s *settler) add(t machine.TxInfo) {
	if t.OnePhase == (wire.OnePhase{}) || s.config.Ended == nil || s.closed {
		return
	}
	if s.marks[t.ID] = t.OnePhase; !s.running {
		s.running = true
		s.goroutines.Go(s.run)
	}
}

func (s *settler) run() {
	warned := false
	for marks := s.waiting(); len(marks) > 0; marks = s.waiting() {
		ended, err := s.config.Ended(s.life, slices.Collect(maps.Values(marks)))
		if err != nil && !warned && s.life.Err() == nil {
			s.config.Log.Warn("cannot tell whether a one-phase commit has ended, so it stays in doubt", "error", err)
		}
		warned = err != nil
		for id, mark := range marks {
			if committed, found := ended[mark]; found {
				s.settle(id, mark, committed)
			}
		}
		if !wait.Sleep(s.life, settleInterval) {
			return
		}
	}
}

// waiting ends the run if it finds nothing.
func (s *settler) waiting() map[string]wire.OnePhase {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = len(s.marks) > 0
	return maps.Clone(s.marks)
}

// settle fails if another member is quicker, and after any other failure is called again.
func (s *settler) settle(id string, mark wire.OnePhase, committed bool) {
	op := machine.OpRollback
	if committed {
		op = machine.OpCommit
	}
	if s.await(s.life, &call{Command: machine.Command{Op: op, Tx: id, OnePhase: mark}}) == nil {
		s.config.Log.Info("transaction settled: its one-phase commit has ended in the database", "id", id, "xid", mark.XID, "committed", committed)
	}
}
