package client

import (
	"cmp"
	"context"
)

// Lock is a session's hold on one key, a batch or a prefix. One that was acquired
// in a transaction is held until the end of that, and no longer.
type Lock struct {
	session *Session
	keys    []string
	prefix  *covering // if its one key is a prefix
	cover   *Lock     // the prefix that it was granted beneath, with no call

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
	return cmp.Or(l.cover, l).token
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

// Downgrade keeps a share and lets other sharers in. In a transaction that
// happens at its end, and the share is then kept until Release.
func (l *Lock) Downgrade(ctx context.Context) error {
	s := l.session
	s.mu.Lock()
	err := cmp.Or(l.unusable(), ctx.Err(), l.mayDowngrade())
	if err == nil {
		if l.exclusive, l.tx = false, nil; l.prefix != nil {
			l.prefix.upgradedIn = nil
		}
	}
	s.mu.Unlock()
	if err != nil || l.cover != nil {
		return err
	}
	return s.client.link.call(ctx, l.address(newCleanup("lock/release")).text("keep", "share"))
}

func (l *Lock) address(r *request) *request {
	r.text("session", l.session.id)
	if l.prefix != nil {
		return r.text("prefix", l.keys[0])
	}
	if len(l.keys) == 1 {
		return r.text("key", l.keys[0])
	}
	return r.texts("keys", l.keys)
}

// unusable, like the four after it, needs the session's mu.
func (l *Lock) unusable() error {
	if l.err == nil && l.released {
		return errorf(NotHolder, "lock %q has been released", l.keys[0])
	}
	return l.err
}

func (l *Lock) table() map[string]*Lock {
	if l.prefix != nil {
		return l.session.prefixes
	}
	return l.session.held
}

func (l *Lock) enter() {
	for _, key := range l.keys {
		l.table()[key] = l
	}
	if cause := context.Cause(l.session.life); cause != nil {
		l.lose(l.keys[0], cause.Error())
	}
}

func (l *Lock) forget() {
	for _, key := range l.keys {
		delete(l.table(), key)
	}
}

func (l *Lock) lose(key, reason string) {
	if l.prefix != nil {
		for beneath := range l.prefix.beneath {
			beneath.lose(beneath.keys[0], reason)
		}
	}
	if l.err != nil || l.released {
		return
	}
	l.err = errorf(LockLost, "lock %q is lost: %s", key, reason)
	if l.lost != nil {
		close(l.lost)
	}
}

type loss struct {
	Session, Key, Prefix, Reason string
	Keys                         []string
}

func (c *Client) lossEvent(event loss) {
	s := c.session(event.Session)
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.prefixes[event.Prefix]; l != nil {
		l.lose(event.Prefix, event.Reason)
	}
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
