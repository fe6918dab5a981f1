package store

import (
	"cmp"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// maxSubscriptions bounds the caches that one stream listens to.
const maxSubscriptions = 10_000

// Stream is a connection that can be sent events. The store's mu guards it.
type Stream struct {
	store    *Store
	push     func(event string, data any)
	sessions map[string]struct{}
	caches   map[string]struct{}
	lane     lane
	closed   bool
}

// NewStream returns a stream whose events go to push.
func (s *Store) NewStream(push func(event string, data any)) *Stream {
	return &Stream{store: s, push: push, sessions: map[string]struct{}{}, caches: map[string]struct{}{}}
}

// Close ends the stream's subscriptions, and its sessions after the requests that it has made.
func (st *Stream) Close() {
	s := st.store
	s.update(func() {
		st.closed = true
		for cache := range st.caches {
			if delete(s.caches[cache], st); len(s.caches[cache]) == 0 {
				delete(s.caches, cache)
			}
		}
		clear(st.caches)
	})
	s.endAfterWaiting(streamEnded, st.sessions)
}

func (st *Stream) tell(event string, data any) {
	if !st.closed {
		st.store.later(func() { st.push(event, data) })
	}
}

type lockLostEvent struct {
	Session string   `json:"session"`
	Key     string   `json:"key,omitempty"`
	Keys    []string `json:"keys,omitempty"`
	Token   uint64   `json:"token"`
	Reason  string   `json:"reason"`
}

func (s *Store) tellLockLost(e *machine.Event) {
	own := s.sessions[e.Session]
	if own == nil {
		return
	}
	if _, told := slices.BinarySearch(own.notified, e.Token); told {
		return
	}
	event := lockLostEvent{Session: e.Session, Keys: e.Keys, Token: e.Token, Reason: e.Reason}
	if len(e.Keys) == 1 {
		event.Key, event.Keys = e.Keys[0], nil
	}
	own.stream.tell("lock_lost", event)
}

type cacheRequest struct {
	Cache string   `json:"cache"`
	Keys  []string `json:"keys"`
}

func (r *cacheRequest) check() error { return cmp.Or(required("cache", r.Cache), checkKeys(r.Keys)) }

type invalidateEvent struct {
	Cache string   `json:"cache"`
	Keys  []string `json:"keys,omitempty"`
	All   bool     `json:"all,omitempty"`
}

func (s *Store) invalidateCache(from caller, r *cacheRequest) error {
	if err := r.check(); err != nil {
		return err
	}
	s.ask(machine.Command{Op: machine.OpInvalidate, Name: r.Cache, Keys: r.Keys}, from.reply)
	return nil
}

// subscribe covers the whole cache whatever keys are named: hearing more is safe.
func (s *Store) subscribe(from caller, r *cacheRequest) error {
	if err := r.check(); err != nil {
		return err
	}
	st := from.stream
	s.read(from.reply, func() (any, error) {
		if _, known := st.caches[r.Cache]; known || st.closed {
			return empty{}, nil
		}
		if len(st.caches) >= maxSubscriptions {
			return nil, wire.Errorf(wire.TooLarge, "the limit of %d subscriptions is reached", maxSubscriptions)
		}
		if s.caches[r.Cache] == nil {
			s.caches[r.Cache] = map[*Stream]struct{}{}
		}
		s.caches[r.Cache][st], st.caches[r.Cache] = struct{}{}, struct{}{}
		return empty{}, nil
	})
	return nil
}

func (s *Store) invalidate(cache string, keys []string) {
	for st := range s.caches[cache] {
		st.tell("invalidate", invalidateEvent{cache, keys, len(keys) == 0})
	}
}
