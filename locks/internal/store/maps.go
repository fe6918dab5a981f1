package store

import (
	"cmp"
	"encoding/json"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

type entryRef struct {
	Map string `json:"map"`
	Key string `json:"key"`
}

func (r *entryRef) check() error { return cmp.Or(required("map", r.Map), required("key", r.Key)) }

type writeRequest struct {
	entryRef
	Value   json.RawMessage `json:"value"`
	Version *uint64         `json:"version"`
	Lock    *string         `json:"lock"`
	Token   *uint64         `json:"token"`
}

type entryReply struct {
	Value   json.RawMessage `json:"value"`
	Version uint64          `json:"version"`
}

// mapsKnown refuses to take maps that could not be read for empty ones.
func (s *Store) mapsKnown() error {
	if err := s.log.Unread(); err != nil {
		return wire.Errorf(wire.Unavailable, "%v", err)
	}
	return nil
}

func (s *Store) get(from caller, r *entryRef) error {
	if err := cmp.Or(r.check(), s.mapsKnown()); err != nil {
		return err
	}
	s.read(from.reply, func() (any, error) {
		e, err := s.machine.Get(r.Map, r.Key)
		return entryReply{json.RawMessage(e.Value), e.Version}, err
	})
	return nil
}

func write(op machine.Op) operation {
	return handler(func(s *Store, from caller, r *writeRequest) error {
		c, err := r.command(op)
		if err := cmp.Or(r.check(), err, s.mapsKnown()); err != nil {
			return err
		}
		if op == machine.OpDelete {
			s.ask(c, from.reply)
			return nil
		}
		// While a member of the release may be present, no copy could enforce it.
		if s.Version() >= 2 {
			c.Ref = s.config.MapLimit
		}
		s.propose(&call{Command: c, done: func(result machine.Result) {
			s.answer(from.reply, entryReply{json.RawMessage(result.Value), result.Version}, result.Err)
		}})
		return nil
	})
}

func (r *writeRequest) command(op machine.Op) (machine.Command, error) {
	c := machine.Command{Op: op, Name: r.Map, Key: r.Key, Value: string(r.Value)}
	if r.Version != nil {
		c.Flags, c.Version = machine.Versioned, *r.Version
	}
	switch {
	case op == machine.OpDelete && r.Value != nil:
		return c, wire.Errorf(wire.Invalid, `a delete takes no "value"`)
	case op != machine.OpDelete && r.Value == nil:
		return c, wire.Errorf(wire.Invalid, `field "value" is missing`)
	case len(r.Value) > machine.MaxValue:
		return c, wire.Errorf(wire.TooLarge, `field "value" has %d bytes; the limit is %d`, len(r.Value), machine.MaxValue)
	case (r.Lock == nil) != (r.Token == nil):
		return c, wire.Errorf(wire.Invalid, `fields "lock" and "token" go together`)
	case r.Lock != nil:
		c.Lock, c.Token = *r.Lock, *r.Token
		return c, required("lock", c.Lock)
	}
	return c, nil
}
