package store

import (
	"cmp"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// An activeTx is what only its own member knows of an active transaction.
type activeTx struct {
	end   func(machine.Outcome)
	timer *time.Timer
}

type beginRequest struct {
	Session string        `json:"session"`
	ID      string        `json:"id"`
	Timeout wire.Duration `json:"timeout"`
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
	end, ok := s.config.Admit("transaction", id)
	if !ok {
		return wire.Errorf(wire.Suspended, "this server is draining and takes no new transaction")
	}
	c := &call{Command: machine.Command{Op: machine.OpBegin, Session: r.Session, Tx: id}}
	c.done = func(result machine.Result) {
		if result.Err != nil {
			s.later(func() { end(machine.Parked) })
		} else {
			s.trackTx(c, end, time.Duration(r.Timeout))
		}
		s.answer(from.reply, txRef{id}, result.Err)
	}
	s.propose(c)
	return nil
}

func (s *Store) trackTx(begin *call, end func(machine.Outcome), timeout time.Duration) {
	t := &activeTx{end: end}
	s.txs[begin.Tx] = t
	if timeout > 0 {
		t.timer = time.AfterFunc(timeout, func() {
			s.send(machine.Command{Op: machine.OpExpireTx, Tx: begin.Tx, Ref: begin.Number})
		})
	}
}

func (s *Store) dropTx(id string, outcome machine.Outcome) {
	if t := s.txs[id]; t != nil {
		delete(s.txs, id)
		stop(t.timer)
		s.later(func() { t.end(outcome) })
	}
}

func moveTx(op machine.Op) operation {
	return handler(func(s *Store, from caller, r *txRef) error {
		if err := required("tx", r.Tx); err != nil {
			return err
		}
		s.ask(machine.Command{Op: op, Tx: r.Tx}, from.reply)
		return nil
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

func (s *Store) listTxs(from caller, _ *empty) error {
	s.read(from.reply, func() (any, error) {
		return map[string]any{"transactions": describeAll(s.machine.Transactions())}, nil
	})
	return nil
}
