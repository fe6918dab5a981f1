package store

import (
	"cmp"
	"slices"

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

func (s *Store) invalidate(from caller, r *cacheRequest) error {
	if err := r.check(); err != nil {
		return err
	}
	s.propose(&call{
		Command: machine.Command{Op: machine.OpInvalidate, Name: r.Cache, Keys: r.Keys}, sender: &from,
		done: func(result machine.Result) { s.answer(from.reply, empty{}, result.Err) },
	})
	return nil
}

// subscribe covers the whole cache whatever keys are named: hearing more is safe.
func (s *Store) subscribe(from caller, r *cacheRequest) error {
	if err := r.check(); err != nil {
		return err
	}
	s.read(from.reply, func() (any, error) { return empty{}, from.stream.subscribe(r.Cache, from.scope) })
	return nil
}

// maxSubscriptions bounds the caches that one stream listens to.
const maxSubscriptions = 10_000

func (st *Stream) subscribe(cache string, app *Scope) error {
	apps, known := st.caches[cache]
	if st.closed || slices.Contains(apps, app) {
		return nil
	}
	if !known && len(st.caches) >= maxSubscriptions {
		return wire.Errorf(wire.TooLarge, "the limit of %d subscriptions is reached", maxSubscriptions)
	}
	st.caches[cache] = append(apps, app)
	st.store.subscribers.add(cache, st)
	return nil
}

// forgetApp keeps an app that has exited from passing for the other one of a
// deploy. It is for the stream of plain HTTP, which all apps share.
func (st *Stream) forgetApp(app *Scope) {
	for cache, apps := range st.caches {
		st.caches[cache] = slices.DeleteFunc(apps, func(other *Scope) bool { return other == app })
	}
}

// subscribers are the streams that listen to each cache.
type subscribers struct{ sets[string, *Stream] }

func (s subscribers) invalidate(cache string, keys []string) {
	for st := range s.sets[cache] {
		st.tell("invalidate", invalidateEvent{cache, keys, len(keys) == 0})
	}
}

// invalidateOthers is for an invalidation from this member, which only its other app hears.
func (s subscribers) invalidateOthers(sender *caller, cache string, keys []string) {
	for st := range s.sets[cache] {
		own := st == sender.stream && st != st.store.sessions.plain // an outsider's app changes with a deploy
		if !own && slices.ContainsFunc(st.caches[cache], func(app *Scope) bool { return app != sender.scope }) {
			st.tell("invalidate", invalidateEvent{cache, keys, len(keys) == 0})
		}
	}
}

// invalidateAll is for when invalidations may go, or have gone, unheard.
func (s subscribers) invalidateAll() {
	for cache := range s.sets {
		s.invalidate(cache, nil)
	}
}
