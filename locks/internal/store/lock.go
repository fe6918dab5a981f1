package store

import (
	"cmp"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const defaultListLimit = 1000

type releaseRequest struct {
	Session string `json:"session"`
	keyList
	Keep string `json:"keep"`
}

func (s *Store) release(from caller, r *releaseRequest) error {
	keys, err := r.distinct()
	if err := cmp.Or(required("session", r.Session), err); err != nil {
		return err
	}
	c := &call{Command: machine.Command{Op: machine.OpRelease, Session: r.Session, Keys: keys}}
	if r.Keep == "share" {
		c.Mode = machine.Share
	} else if r.Keep != "" {
		return wire.Errorf(wire.Invalid, `field "keep" is %.40q: write share, or leave it out`, r.Keep)
	}
	c.done = func(result machine.Result) {
		if result.Err != nil && s.sessions.timedOut.has(c.Session) {
			result.Err = wire.Errorf(wire.LockLost, "session %s has lost its locks: its ttl passed without a keepalive", c.Session)
		}
		s.answer(from.reply, empty{}, result.Err)
	}
	s.propose(c)
	return nil
}

type cancelRequest struct {
	Session string `json:"session"`
	keyList
}

func (r *cancelRequest) command() (c machine.Command, err error) {
	c = machine.Command{Op: machine.OpCancel, Session: r.Session, Reason: "the wait was cancelled"}
	if !r.none() {
		c.Keys, err = r.distinct()
	}
	return c, cmp.Or(required("session", r.Session), err)
}

type keyRef struct {
	Key    string  `json:"key"`
	Prefix *string `json:"prefix"`
}

func (r *keyRef) key() (string, error) {
	switch {
	case r.Prefix == nil:
		return r.Key, required("key", r.Key)
	case r.Key != "":
		return "", wire.Errorf(wire.Invalid, `give "key" or "prefix", not both`)
	}
	return machine.PrefixKey(*r.Prefix), required("prefix", *r.Prefix)
}

func (s *Store) lockStatus(from caller, r *keyRef) error {
	key, err := r.key()
	if err != nil {
		return err
	}
	s.read(from.reply, func() (any, error) { return s.machine.Status(key), nil })
	return nil
}

type listRequest struct {
	Prefix string `json:"prefix"`
	pageRequest
}

func (s *Store) listLocks(from caller, r *listRequest) error {
	q := s.lister.lockQuery(r.Prefix, "", func(lock machine.LockInfo, yield func(any)) { yield(lock) })
	q.name, r.Limit = "lock/list "+r.Prefix, cmp.Or(r.Limit, defaultListLimit)
	return s.lister.answerPage(from.reply, q, r.pageRequest, func(p *page) {
		if p.field, p.counted = "locks", true; r.Cursor == nil {
			p.next = ""
		}
	})
}

func (s *Store) forceRelease(from caller, r *keyRef) error {
	key, err := r.key()
	if err != nil {
		return err
	}
	s.ask(machine.Command{Op: machine.OpForceRelease, Key: key}, func(result any, err error) {
		if err == nil && r.Prefix != nil {
			s.config.Log.Warn("lock released by force", "prefix", *r.Prefix)
		} else if err == nil {
			s.config.Log.Warn("lock released by force", "key", r.Key)
		}
		from.reply(result, err)
	})
	return nil
}
