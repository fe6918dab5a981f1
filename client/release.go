package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// reclosePause is the time between tries to close a session that may hold a lock unawares.
const reclosePause = 100 * time.Millisecond

// Release frees the lock, and fails with LockLost if it was lost. It is sent
// even if ctx has ended, and can be tried again after Unavailable. Otherwise a
// second call does nothing, nor does one after the end of the lock's transaction.
func (l *Lock) Release(ctx context.Context) error {
	s := l.session
	s.mu.Lock()
	lost := l.err
	r := l.release()
	s.mu.Unlock()
	if r == nil || s.releaseWithoutWaiting {
		return lost
	}
	_, err := s.client.link.await(ctx, r)
	if r.refused == nil && mayStillHold(err) {
		l.reinstate()
	}
	return cmp.Or(lost, err)
}

func mayStillHold(err error) bool { return errors.Is(err, Conflict) || errors.Is(err, Unavailable) }

// release returns the request that it has sent, if any. It needs the session's mu,
// so that no new acquire of a key can overtake that.
func (l *Lock) release() *request {
	switch {
	case l.released:
		return nil
	case l.cover != nil:
		return l.uncover()
	case l.prefix != nil && len(l.prefix.beneath) > 0 && l.err == nil:
		l.released, l.prefix.deferred = true, true
		return nil
	case l.session.releaseWithoutWaiting:
		return l.releaseUnwatched()
	}
	return l.sendRelease(nil)
}

// releaseUnwatched is for a release that nobody will try again.
func (l *Lock) releaseUnwatched() *request {
	s := l.session
	return l.sendRelease(func(err error) {
		if mayStillHold(err) {
			s.abort(errorf(NotFound, "session %s is closed, since its release of %q failed: %v", s.id, l.keys[0], err))
		}
	})
}

func (l *Lock) sendRelease(refused func(error)) *request {
	send := l.session.client.link.send
	if l.session.releaseWithoutWaiting {
		send = l.session.client.link.sendWithNext
	}
	r := l.address(newCleanup("lock/release"))
	r.refused = refused
	send(r)
	if l.twice {
		send(l.address(newCleanup("lock/release")))
	}
	l.released = true
	l.forget()
	return r
}

// reinstate lets a release that was refused be tried again.
func (l *Lock) reinstate() {
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(l.keys, func(key string) bool { return l.table()[key] != nil }) {
		l.released = false
		l.enter()
	}
}

// abort closes the session in the background. The release itself is never sent again,
// since it could free a later acquire.
func (s *Session) abort(cause error) {
	if s.life.Err() != nil {
		return
	}
	s.end(cause)
	go func() {
		ctx := context.Background()
		for s.Close(ctx) != nil && s.client.Err() == nil {
			wait.Sleep(ctx, reclosePause)
		}
	}()
}
