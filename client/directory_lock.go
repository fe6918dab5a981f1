package client

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"
)

const (
	directoryWait = 30 * time.Second
	// waitSlice is how long each request waits, since the supervisor cannot withdraw one.
	waitSlice = 250 * time.Millisecond
)

type lockedPath struct{ Session, Path string }

// DirectoryLock covers a path of the directory and all below it.
type DirectoryLock struct {
	client    *Client
	key       lockedPath
	lost      chan struct{}
	lose      func()
	unwatch   func() bool
	releasing sync.Once
}

// LockDirectory locks path, for writes through [Session.Directory]. Of o it uses
// Share, NoWait and Wait, which is 30 s by default. If ctx ends first, the session
// is left without the lock. Locking the path again before Release is a Conflict.
func (s *Session) LockDirectory(ctx context.Context, path string, o LockOptions) (*DirectoryLock, error) {
	limit, began := cmp.Or(o.Wait, directoryWait), time.Now()
	for {
		wait := waitSlice
		if o.NoWait {
			wait = 0
		} else if limit > 0 {
			wait = min(wait, max(limit-time.Since(began), 0))
		}
		l, err := s.tryDirectoryLock(ctx, path, o.Share, wait)
		if errors.Is(err, Locked) && !o.NoWait {
			return nil, errorf(Timeout, "after %s, %v", limit, err)
		} else if !errors.Is(err, Timeout) || wait == 0 {
			return l, err
		}
	}
}

func (s *Session) tryDirectoryLock(ctx context.Context, path string, share bool, wait time.Duration) (*DirectoryLock, error) {
	l := &DirectoryLock{client: s.client, key: lockedPath{s.id, "/" + strings.Trim(path, "/")}, lost: make(chan struct{})}
	l.lose = sync.OnceFunc(func() { close(l.lost) })
	if _, held := s.client.directory.locks.LoadOrStore(l.key, l); held {
		return nil, errorf(Conflict, "session %s already has a DirectoryLock for %s: release that first", s.id, l.key.Path)
	}
	l.unwatch = context.AfterFunc(s.life, func() {
		l.lose()
		s.client.directory.locks.CompareAndDelete(l.key, l)
	})
	r := newRequest("directory/lock").text("session", s.id).text("path", path).text("wait", wait.String())
	if share {
		r.text("mode", "share")
	}
	abandoned, err := s.client.link.callOrUndo(ctx, r, func(outcome <-chan error) {
		ifTaken(l.Release)(outcome)
		l.forget()
	})
	if err == nil {
		return l, nil
	} else if !abandoned {
		l.forget()
	}
	return nil, err
}

// Lost is closed when the lock has expired, its session ends or the connection
// breaks. Still call Release.
func (l *DirectoryLock) Lost() <-chan struct{} { return l.lost }

// Release frees the lock. It is sent even if ctx has ended, and may be repeated.
func (l *DirectoryLock) Release(ctx context.Context) (err error) {
	l.releasing.Do(func() {
		r := newCleanup("directory/unlock").text("session", l.key.Session).text("path", l.key.Path)
		l.client.link.send(r)
		released := make(chan error, 1)
		go func() {
			// Until it is answered, it could overtake a new lock of the path and free that.
			outcome := <-r.outcome
			l.forget()
			released <- outcome
		}()
		select {
		case err = <-released:
		case <-ctx.Done():
			err = ctx.Err()
		}
	})
	if errors.Is(err, NotHolder) {
		return nil // it went with its session
	}
	return err
}

func (l *DirectoryLock) forget() {
	l.unwatch()
	l.client.directory.locks.CompareAndDelete(l.key, l)
}

func (d *directoryListeners) lockLost(key lockedPath) {
	if l, held := d.locks.Load(key); held {
		l.(*DirectoryLock).lose()
	}
}
