package store

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// maxGuards keeps a write as quick to apply as the log takes it to be.
const maxGuards = 1000

type entryRef struct {
	Map string `json:"map"`
	Key string `json:"key"`
}

func (r *entryRef) check() error { return cmp.Or(required("map", r.Map), required("key", r.Key)) }

type writeRequest struct {
	entryRef
	Value   json.RawMessage   `json:"value"`
	TTL     *wire.Duration    `json:"ttl"`
	Version *uint64           `json:"version"`
	Lock    *string           `json:"lock"`
	Token   *uint64           `json:"token"`
	Locks   map[string]uint64 `json:"locks"`
}

type entryReply struct {
	Value   json.RawMessage `json:"value"`
	Version uint64          `json:"version"`
	TTL     *wire.Duration  `json:"ttl,omitempty"`
}

// describeEntry needs mu.
func (s *Store) describeEntry(ref entryRef, value string, version uint64) entryReply {
	return entryReply{json.RawMessage(value), version, s.expiries.left(ref)}
}

// mapsKnown refuses to take maps that could not be read for empty ones.
func (s *Store) mapsKnown() error {
	if err := s.log.Unread(); err != nil {
		return wire.Errorf(wire.Unavailable, "%v", err)
	}
	return nil
}

// mapLimit is none while a member of the release may be present, whose copy could not enforce it.
func (s *Store) mapLimit() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machine.Version() < 2 {
		return 0
	}
	return s.config.MapLimit
}

func (s *Store) get(from caller, r *entryRef) error {
	if err := cmp.Or(r.check(), s.mapsKnown()); err != nil {
		return err
	}
	s.read(from.reply, func() (any, error) {
		e, err := s.machine.Get(r.Map, r.Key)
		return s.describeEntry(*r, e.Value, e.Version), err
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
		c.Ref = s.mapLimit()
		s.propose(&call{Command: c, done: func(result machine.Result) {
			s.answer(from.reply, s.describeEntry(r.entryRef, result.Value, result.Version), result.Err)
		}})
		return nil
	})
}

func (r *writeRequest) command(op machine.Op) (machine.Command, error) {
	c := machine.Command{Op: op, Name: r.Map, Key: r.Key, Value: string(r.Value)}
	if r.Version != nil {
		c.Flags, c.Version = machine.Versioned, *r.Version
	}
	if r.TTL != nil {
		c.TTL = wholeMilliseconds(time.Duration(*r.TTL))
	}
	switch {
	case op == machine.OpDelete && (r.Value != nil || r.TTL != nil):
		return c, wire.Errorf(wire.Invalid, `a delete takes no "value" or "ttl"`)
	case r.TTL != nil && (*r.TTL <= 0 || time.Duration(*r.TTL) > longestTTL):
		return c, wire.Errorf(wire.Invalid, `field "ttl" is %v: it must be above 0 and at most 100 years, or left out`, time.Duration(*r.TTL))
	case op != machine.OpDelete && r.Value == nil:
		return c, wire.Errorf(wire.Invalid, `field "value" is missing`)
	case len(r.Value) > machine.MaxValue:
		return c, wire.Errorf(wire.TooLarge, `field "value" has %d bytes; the limit is %d`, len(r.Value), machine.MaxValue)
	case (r.Lock == nil) != (r.Token == nil):
		return c, wire.Errorf(wire.Invalid, `fields "lock" and "token" go together`)
	case r.Locks != nil && (r.Lock != nil || len(r.Locks) == 0 || len(r.Locks) > maxGuards):
		return c, wire.Errorf(wire.Invalid, `field "locks" takes 1 to %d keys with their tokens, in place of "lock"`, maxGuards)
	case r.Lock != nil:
		c.Lock, c.Token = *r.Lock, *r.Token
		return c, required("lock", c.Lock)
	}
	for _, key := range slices.Sorted(maps.Keys(r.Locks)) {
		if err := required("locks", key); err != nil {
			return c, err
		}
		c.Priors = append(c.Priors, machine.Prior{Key: key, Token: r.Locks[key]})
	}
	return c, nil
}
