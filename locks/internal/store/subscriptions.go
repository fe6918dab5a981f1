package store

import (
	"cmp"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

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

func (r *cacheRequest) invalidate() (machine.Command, error) {
	return machine.Command{Op: machine.OpInvalidate, Name: r.Cache, Keys: r.Keys}, r.check()
}

// subscribe covers the whole cache whatever keys are named: hearing more is safe.
func (s *Store) subscribe(from caller, r *cacheRequest) error {
	if err := r.check(); err != nil {
		return err
	}
	s.read(from.reply, func() (any, error) { return empty{}, s.subscribers.add(r.Cache, from.stream) })
	return nil
}

// maxSubscriptions bounds the caches that one stream listens to.
const maxSubscriptions = 10_000

// subscribers are the streams that listen to each cache. The store's mu guards them.
type subscribers map[string]map[*Stream]struct{}

func (s subscribers) add(cache string, st *Stream) error {
	if _, known := st.caches[cache]; known || st.closed {
		return nil
	}
	if len(st.caches) >= maxSubscriptions {
		return wire.Errorf(wire.TooLarge, "the limit of %d subscriptions is reached", maxSubscriptions)
	}
	if s[cache] == nil {
		s[cache] = map[*Stream]struct{}{}
	}
	s[cache][st], st.caches[cache] = struct{}{}, struct{}{}
	return nil
}

func (s subscribers) removeStream(st *Stream) {
	for cache := range st.caches {
		if delete(s[cache], st); len(s[cache]) == 0 {
			delete(s, cache)
		}
	}
	clear(st.caches)
}

func (s subscribers) invalidate(cache string, keys []string) {
	for st := range s[cache] {
		st.tell("invalidate", invalidateEvent{cache, keys, len(keys) == 0})
	}
}

// invalidateAll is for when invalidations may go, or have gone, unheard.
func (s subscribers) invalidateAll() {
	for cache := range s {
		s.invalidate(cache, nil)
	}
}
