package store

import (
	"cmp"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// An activeTx is what only its own member knows of a transaction that is under
// way: active, or between the two phases of its commit.
type activeTx struct {
	begin      uint64 // the number of its command
	session    *session
	committing bool
	end        func(machine.Outcome) // from Admit; nil once it is committing
	timer      *time.Timer
}

var errDraining = wire.Errorf(wire.Suspended, "this server is draining and takes no new transaction")

type beginRequest struct {
	Session  string        `json:"session"`
	ID       string        `json:"id"`
	Timeout  wire.Duration `json:"timeout"`
	UnderWay bool          `json:"under_way"` // the database's transaction has begun, so a refusal would lose its work
}

type txRef struct {
	Tx string `json:"tx"`
}

func (s *Store) begin(from caller, r *beginRequest) error {
	if err := cmp.Or(required("session", r.Session), optional("id", r.ID)); err != nil {
		return err
	}
	id := r.ID
	if id == "" {
		id = s.newID("t")
	}
	end, admitted := s.admit(s.scopeOf(from, r.Session), "transaction", id)
	if !admitted && !r.UnderWay {
		return errDraining
	} else if !admitted {
		end = func(machine.Outcome) {}
	}
	own, ok := s.sessions.countTx(r.Session)
	t := &activeTx{session: own, end: end}
	if !ok {
		end(machine.Parked)
		return errDraining
	}
	c := &call{Command: machine.Command{Op: machine.OpBegin, Session: r.Session, Tx: id}}
	c.done = func(result machine.Result) {
		if result.Err != nil {
			s.sessions.txEnded(t, machine.Parked)
		} else {
			s.sessions.trackTx(c, t, time.Duration(r.Timeout))
			if own != nil {
				own.unawaited = !admitted
			}
		}
		s.answer(from.reply, txRef{id}, result.Err)
	}
	s.propose(c)
	return nil
}

// countTx counts a transaction from before its begin is proposed, so that its
// session is not taken for idle meanwhile. The machine refuses an unknown session.
func (t *sessionTable) countTx(id string) (own *session, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch own = t.byID[id]; {
	case own == nil:
	case own.closing:
		return nil, false
	default:
		own.txs++
	}
	return own, true
}

func (t *sessionTable) trackTx(begin *call, tx *activeTx, timeout time.Duration) {
	t.txs[begin.Tx], tx.begin = tx, begin.Number
	if timeout > 0 {
		tx.timer = time.AfterFunc(timeout, func() {
			t.send(machine.Command{Op: machine.OpExpireTx, Tx: begin.Tx, Ref: begin.Number})
		})
	}
}

func (t *sessionTable) dropTx(id string, outcome machine.Outcome) {
	if tx := t.txs[id]; tx != nil {
		delete(t.txs, id)
		stop(tx.timer)
		t.txEnded(tx, outcome)
	}
}

func (t *sessionTable) txEnded(tx *activeTx, outcome machine.Outcome) {
	if tx.end != nil {
		t.later(func() { tx.end(outcome) })
	}
	if own := tx.session; own != nil {
		if own.txs--; own.closing {
			// Later, since the same command may go on to count it as committing.
			t.later(func() { t.update(func() { t.endIfIdle(own) }) })
		}
	}
}

func moveTx(op machine.Op) operation {
	return asking(func(r *txRef) (machine.Command, error) {
		return machine.Command{Op: op, Tx: r.Tx}, required("tx", r.Tx)
	})
}

type markedTxRef struct {
	txRef
	OnePhase *wire.OnePhase `json:"one_phase"`
}

func markedMove(op machine.Op) operation {
	return asking(func(r *markedTxRef) (machine.Command, error) {
		c, err := machine.Command{Op: op, Tx: r.Tx}, required("tx", r.Tx)
		if r.OnePhase != nil {
			c.OnePhase, err = *r.OnePhase, cmp.Or(err, r.OnePhase.Check())
		}
		return c, err
	})
}

type resolveRequest struct {
	Tx      string `json:"tx"`
	Outcome string `json:"outcome"`
}

func (s *Store) resolve(from caller, r *resolveRequest) error {
	if err := required("tx", r.Tx); err != nil {
		return err
	}
	op, known := map[string]machine.Op{"commit": machine.OpCommit, "rollback": machine.OpRollback, "forget": machine.OpForget}[r.Outcome]
	if !known {
		return wire.Errorf(wire.Invalid, `field "outcome" is %.40q: write commit, rollback or forget`, r.Outcome)
	}
	s.ask(machine.Command{Op: op, Tx: r.Tx, Flags: machine.Resolve}, func(result any, err error) {
		if err == nil {
			s.config.Log.Info("transaction resolved", "id", r.Tx, "outcome", r.Outcome)
		}
		from.reply(result, err)
	})
	return nil
}

func (s *Store) listTxs(from caller, r *pageRequest) error {
	q := s.lister.transactionTable("")
	q.name = "tx/list"
	return s.lister.answerPage(from.reply, q, *r, func(p *page) { p.field = "transactions" })
}
