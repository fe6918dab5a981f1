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
	s.read(from.reply, func() (any, error) { return empty{}, from.stream.subscribe(r.Cache) })
	return nil
}

// maxSubscriptions bounds the caches that one stream listens to.
const maxSubscriptions = 10_000

func (st *Stream) subscribe(cache string) error {
	if _, known := st.caches[cache]; known || st.closed {
		return nil
	}
	if len(st.caches) >= maxSubscriptions {
		return wire.Errorf(wire.TooLarge, "the limit of %d subscriptions is reached", maxSubscriptions)
	}
	st.caches[cache] = struct{}{}
	st.store.subscribers.add(cache, st)
	return nil
}

// subscribers are the streams that listen to each cache.
type subscribers struct{ sets[string, *Stream] }

func (s subscribers) invalidate(cache string, keys []string) {
	for st := range s.sets[cache] {
		st.tell("invalidate", invalidateEvent{cache, keys, len(keys) == 0})
	}
}

// invalidateAll is for when invalidations may go, or have gone, unheard.
func (s subscribers) invalidateAll() {
	for cache := range s.sets {
		s.invalidate(cache, nil)
	}
}
