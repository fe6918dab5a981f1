package client

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// LockOptions say how to acquire. The zero value asks for an exclusive lock
// and waits up to 30 minutes.
type LockOptions struct {
	// Share asks for a lock that others may share.
	Share bool
	// Wait bounds the wait, which then fails with Timeout. Negative is for ever.
	Wait time.Duration
	// NoWait fails with Locked in place of waiting, whatever Wait says.
	NoWait bool
	// Pool has the lock taken back after that pool's timeout.
	Pool string
	// Table is for the meta tables.
	Table string
}

// Acquire locks key. If ctx ends first, the session is left without the lock;
// one that was granted in that instant to a transaction goes at its end.
//
// A session has one Lock for a key. Until that is released, acquiring the key
// again is a Conflict: change its mode with Upgrade and Downgrade.
func (s *Session) Acquire(ctx context.Context, key string, o LockOptions) (*Lock, error) {
	return s.AcquireAll(ctx, []string{key}, o)
}

// AcquireAll is Acquire for all of keys or none, under one token.
func (s *Session) AcquireAll(ctx context.Context, keys []string, o LockOptions) (*Lock, error) {
	return s.acquire(ctx, &Lock{session: s, keys: slices.Clone(keys), exclusive: !o.Share}, o)
}

func (s *Session) acquire(ctx context.Context, l *Lock, o LockOptions) (*Lock, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	granted, err := l.tryLocally(ctx)
	if granted || err != nil {
		<-s.turn
	} else {
		err = l.ask(ctx, o, l.granted, l.Release)
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// takeTurn keeps the undoing of a cancelled acquire from freeing a later one.
func (s *Session) takeTurn(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		return nil
	default:
	}
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// callInTurn is callOrUndo for a caller that has taken the turn, and ends that.
func (s *Session) callInTurn(ctx context.Context, r *request, abandon func(outcome <-chan error)) error {
	abandoned, err := s.client.link.callOrUndo(ctx, r, func(outcome <-chan error) {
		abandon(outcome)
		<-s.turn
	})
	if !abandoned {
		<-s.turn
	}
	return err
}

// tryLocally settles an acquire that needs no call.
func (l *Lock) tryLocally(ctx context.Context) (granted bool, err error) {
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range l.keys {
		if l.table()[key] != nil {
			return false, errorf(Conflict, "session %s already has a Lock for %q: release that first", s.id, key)
		}
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	return l.grantLocally()
}

// ask sends lock/acquire and ends the session's turn, which the caller has taken.
func (l *Lock) ask(ctx context.Context, o LockOptions, accept func(grant), undo func(context.Context) error) error {
	s := l.session
	r := l.address(newRequest("lock/acquire")).text("pool", o.Pool).text("table", o.Table).then(decoding(accept))
	if o.Share {
		r.text("mode", "share")
	}
	if o.NoWait {
		r.number("wait", 0)
	} else {
		r.duration("wait", o.Wait)
	}
	err := s.callInTurn(ctx, r, func(outcome <-chan error) {
		s.client.link.send(newCleanup("lock/cancel").text("session", s.id))
		ifTaken(undo)(outcome)
	})
	if err == nil {
		s.client.awaitSubscribers()
	}
	return err
}

type grant struct{ Token uint64 }

func (l *Lock) granted(g grant) {
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	l.token = g.Token
	l.hold()
}

// hold needs the session's mu.
func (l *Lock) hold() {
	l.enter()
	if l.tx = l.session.tx; l.tx != nil {
		l.tx.locks = append(l.tx.locks, l)
	}
}

// Upgrade makes a shared lock exclusive, under a new token. Of o it uses Wait
// and NoWait. If it fails, or ctx ends first, the lock is still shared. An
// upgrade made in a transaction lasts until the end of that.
func (l *Lock) Upgrade(ctx context.Context, o LockOptions) error {
	s := l.session
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	exclusive, scoped, err := l.exclusive, l.tx != nil, l.unusable()
	if err == nil && !exclusive && l.cover != nil {
		if err = cmp.Or(ctx.Err(), l.cover.admits(l.keys[0], true)); err == nil {
			l.exclusive = s.tx == l.tx
		}
	}
	s.mu.Unlock()
	if exclusive || err != nil || l.cover != nil {
		<-s.turn
		return err
	}
	undo := l.Downgrade
	if scoped {
		// It goes with its transaction, which a downgrade would make it outlast.
		undo = func(context.Context) error { return nil }
	}
	return l.ask(ctx, LockOptions{Wait: o.Wait, NoWait: o.NoWait}, l.upgraded, undo)
}

func (l *Lock) upgraded(g grant) {
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	l.token, l.exclusive = g.Token, s.tx == l.tx
	if l.twice = l.twice || s.tx != l.tx; l.prefix != nil {
		l.prefix.upgradedIn = s.tx
	}
}
