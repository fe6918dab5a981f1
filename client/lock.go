package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Lock is a session's hold on one key, or on a batch. One that was acquired in
// a transaction is held until the end of that, and no longer.
type Lock struct {
	session *Session
	keys    []string

	// The session's mu guards the rest.
	token     uint64
	exclusive bool
	tx        *Tx  // the transaction that it ends with
	twice     bool // it was upgraded in a later transaction, which takes the first release for itself
	released  bool
	err       error
	lost      chan struct{} // made when first asked for
}

// Token is the fencing token, which rises with every grant.
func (l *Lock) Token() uint64 {
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	return l.token
}

// Lost is closed if any of the keys is taken away before the release: by its
// pool, an administrator, or the end of the session or the connection.
func (l *Lock) Lost() <-chan struct{} {
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	if l.lost == nil {
		if l.lost = make(chan struct{}); l.err != nil {
			close(l.lost)
		}
	}
	return l.lost
}

// Err is nil until Lost is closed, and then a LockLost error that says why.
func (l *Lock) Err() error {
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	return l.err
}

// Release frees the lock, and fails with LockLost if it was lost. It is sent
// even if ctx has ended, and can be tried again after Unavailable. Otherwise a
// second call does nothing, nor does one after the end of the lock's transaction.
func (l *Lock) Release(ctx context.Context) error {
	s := l.session
	s.mu.Lock()
	again, twice, lost := l.released, l.twice, l.err
	l.released = true
	s.mu.Unlock()
	if again {
		return lost
	}
	r := l.address(newCleanup("lock/release"))
	s.client.link.send(r)
	if twice {
		s.client.link.send(l.address(newCleanup("lock/release")))
	}
	// Only now, so that no new acquire of a key can overtake its release.
	s.mu.Lock()
	l.forget()
	s.mu.Unlock()
	_, err := s.client.link.await(ctx, r)
	if errors.Is(err, Conflict) || errors.Is(err, Unavailable) {
		l.reinstate()
	}
	return cmp.Or(lost, err)
}

// reinstate lets a release that was refused be tried again.
func (l *Lock) reinstate() {
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(l.keys, func(key string) bool { return s.held[key] != nil }) {
		l.released = false
		l.enter()
	}
}

// Downgrade keeps a share and lets other sharers in. In a transaction that
// happens at its end, and the share is then kept until Release.
func (l *Lock) Downgrade(ctx context.Context) error {
	s := l.session
	s.mu.Lock()
	err := cmp.Or(l.unusable(), ctx.Err())
	if err == nil {
		l.exclusive, l.tx = false, nil
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.client.link.call(ctx, l.address(newCleanup("lock/release")).text("keep", "share"))
}

func (l *Lock) address(r *request) *request {
	r.text("session", l.session.id)
	if len(l.keys) == 1 {
		return r.text("key", l.keys[0])
	}
	return r.texts("keys", l.keys)
}

// unusable, like enter, forget and lose, needs the session's mu.
func (l *Lock) unusable() error {
	if l.err == nil && l.released {
		return errorf(NotHolder, "lock %q has been released", l.keys[0])
	}
	return l.err
}

func (l *Lock) enter() {
	for _, key := range l.keys {
		l.session.held[key] = l
	}
	if cause := context.Cause(l.session.life); cause != nil {
		l.lose(l.keys[0], cause.Error())
	}
}

func (l *Lock) forget() {
	for _, key := range l.keys {
		delete(l.session.held, key)
	}
}

func (l *Lock) lose(key, reason string) {
	if l.err != nil || l.released {
		return
	}
	l.err = errorf(LockLost, "lock %q is lost: %s", key, reason)
	if l.lost != nil {
		close(l.lost)
	}
}

type loss struct {
	Session, Key, Reason string
	Keys                 []string
}

func (c *Client) lossEvent(event loss) {
	s := c.session(event.Session)
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range append(event.Keys, event.Key) {
		if l := s.held[key]; l != nil {
			l.lose(key, event.Reason)
		}
	}
}

// Party is a holder of a lock, or a waiter for it.
type Party struct {
	Session, Name, Member string
	Mode                  string // "share" or "exclusive"
	Token                 uint64 // zero for a waiter
}

// LockStatus lists who holds key, and in order who waits. It takes no lock.
func (c *Client) LockStatus(ctx context.Context, key string) (holders, waiters []Party, err error) {
	reply, err := fetch[struct{ Holders, Waiters []Party }](ctx, c.link, newRequest("lock/status").text("key", key))
	return reply.Holders, reply.Waiters, err
}
