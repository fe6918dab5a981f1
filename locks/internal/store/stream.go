package store

// Stream is a connection that can be sent events. The store's mu guards it.
type Stream struct {
	store    *Store
	push     func(event string, data any)
	sessions map[string]struct{}
	caches   map[string][]*Scope // with the apps that subscribed
	lane     lane
	closed   bool
}

// NewStream returns a stream whose events go to push.
func (s *Store) NewStream(push func(event string, data any)) *Stream {
	return &Stream{store: s, push: push, sessions: map[string]struct{}{}, caches: map[string][]*Scope{}}
}

// Close ends the stream's subscriptions, and its sessions after the requests that it has made.
func (st *Stream) Close() {
	s := st.store
	s.update(func() {
		st.closed = true
		for cache := range st.caches {
			s.subscribers.remove(cache, st)
		}
		clear(st.caches)
	})
	s.sessions.endAfterWaiting(streamEnded, st.sessions)
}

func (st *Stream) tell(event string, data any) {
	if !st.closed {
		st.store.later(func() { st.push(event, data) })
	}
}
