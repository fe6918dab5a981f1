package store

import (
	"cmp"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const defaultWait = 30 * time.Minute

type acquireRequest struct {
	Session string `json:"session"`
	keyList
	Mode  string        `json:"mode"`
	Wait  wire.Duration `json:"wait"`
	Pool  string        `json:"pool"`
	Table string        `json:"table"`
}

type tokenReply struct {
	Token uint64 `json:"token"`
}

func (s *Store) acquire(from caller, params []byte) (cancel func(), err error) {
	r := acquireRequest{Wait: wire.Duration(defaultWait)}
	if err := wire.Decode(params, &r); err != nil {
		return nil, err
	}
	keys, keysErr := r.distinct()
	mode, modeErr := parseMode(r.Mode)
	if err := cmp.Or(required("session", r.Session), keysErr, modeErr, optional("pool", r.Pool), optional("table", r.Table)); err != nil {
		return nil, err
	}
	if !s.tableOn(tableLocks) && !s.tableOn(tableStats) {
		r.Table = ""
	}
	c := &call{waitLimit: time.Duration(r.Wait), Command: machine.Command{
		Op: machine.OpAcquire, Session: r.Session, Keys: keys, Mode: mode,
		Pool: r.Pool, Table: r.Table, Flags: flagIf(r.Wait != 0, machine.Wait),
	}}
	r.Keys = keys
	c.request = &request{caller: from, params: &r, handle: func(from caller) error {
		c.done = func(result machine.Result) { s.acquired(c, result, from.reply) }
		s.propose(c)
		return nil
	}}
	if _, err := s.admission.admit(c.request); err != nil {
		return nil, err
	}
	return func() { s.abandon(c) }, nil
}

func (s *Store) acquired(c *call, result machine.Result, reply Reply) {
	c.grant = result
	if c.abandoned && result.Granted {
		s.sendLater(c.takeBack())
		result.Err = errCallerGone
	}
	s.answer(reply, tokenReply{result.Token}, result.Err)
}

func parseMode(text string) (machine.Mode, error) {
	switch text {
	case "", "exclusive":
		return machine.Exclusive, nil
	case "share":
		return machine.Share, nil
	}
	return machine.None, wire.Errorf(wire.Invalid, `field "mode" is %.40q: write share or exclusive`, text)
}

const callerGone = "the request was closed"

// abandon withdraws an acquire whose caller is gone, however far it has come.
func (s *Store) abandon(c *call) {
	s.mu.Lock()
	again, granted := c.abandoned, c.grant.Granted
	open := s.pending[c.Number] != nil || s.waiting[c.Number] != nil
	c.abandoned = true
	dropped := s.admission.drop(c.request, errCallerGone)
	s.mu.Unlock()
	switch {
	case again:
	case dropped:
		s.deliver()
	case granted:
		s.send(c.takeBack())
	case open:
		s.send(c.withdraw(callerGone))
	}
}

func (c *call) takeBack() machine.Command {
	return machine.Command{Op: machine.OpTakeBack, Session: c.Session, Keys: c.Keys, Token: c.grant.Token, Priors: c.grant.Priors}
}

func (c *call) withdraw(reason string) machine.Command {
	return machine.Command{Op: machine.OpCancel, Session: c.Session, Ref: c.Number, Reason: reason}
}
