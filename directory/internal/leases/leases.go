// Package leases ties directory locks to this node's sessions: it waits for
// them, renews them, and frees them when their session ends.
package leases

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	longestPause = time.Second
	storeTimeout = 5 * time.Second
)

// Options are what a Keeper works with.
type Options struct {
	Locker       store.Locker
	Member       string
	Lease        time.Duration
	SessionEnded func(id string) (<-chan struct{}, error)
	Lost         func(session string, path tree.Path)
	Log          *slog.Logger
}

// A Keeper holds this node's locks.
type Keeper struct {
	Options
	run     string
	alive   context.Context
	stop    context.CancelCauseFunc
	keepers sync.WaitGroup
	turn    store.Turn // orders grants and releases
	mu      sync.Mutex
	// held keeps a lost lock until its session unlocks it or locks it again, so
	// that the writes which count on it fail.
	held map[key]*lease
}

type key struct {
	session string
	path    tree.Path
}

type lease struct {
	store.Lock
	stop context.CancelFunc
}

// New returns a Keeper, which must be closed.
func New(o Options) *Keeper {
	k := &Keeper{Options: o, run: rand.Text(), turn: make(store.Turn, 1), held: map[key]*lease{}}
	k.alive, k.stop = context.WithCancelCause(context.Background())
	return k
}

// Lock takes a lock, or changes its mode. A negative wait has no end.
func (k *Keeper) Lock(ctx context.Context, session string, path tree.Path, exclusive bool, wait time.Duration) error {
	l := store.Lock{ID: rand.Text(), Path: path, Exclusive: exclusive, Session: session, Member: k.Member, Owner: k.owner(session), Lease: k.Lease}
	for began := time.Now(); ; {
		freed := k.Locker.Freed()
		err := k.try(ctx, l)
		if err == nil || wire.AsError(err).Code != wire.Locked || wait == 0 {
			return err
		}
		// Nothing announces an expiry, or an unlock by a node of the first release.
		pause := min(k.Lease/10, longestPause)
		if left := wait - time.Since(began); wait > 0 && left <= 0 {
			return wire.Errorf(wire.Timeout, "after %s, %v", wait, err)
		} else if wait > 0 {
			pause = min(pause, left)
		}
		select {
		case <-freed:
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (k *Keeper) owner(session string) string { return k.run + "/" + session }

// exclusively runs f to its end even if the caller goes, so that we know what the store holds.
func (k *Keeper) exclusively(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, storeTimeout, errors.New("the directory's locks do not answer"))
	defer cancel()
	if err := k.turn.Take(ctx); err != nil {
		return err
	}
	defer k.turn.Give()
	if k.alive.Err() != nil {
		return context.Cause(k.alive)
	}
	return f(k.alive)
}

func (k *Keeper) try(caller context.Context, l store.Lock) error {
	return k.exclusively(caller, func(ctx context.Context) error {
		ended, err := k.SessionEnded(l.Session)
		if err != nil {
			return err
		}
		old := k.find(l.Session, l.Path)
		if old != nil {
			l.ID = old.ID
		}
		if err := k.Locker.Lock(ctx, l); err != nil {
			return err
		}
		if old != nil {
			old.stop()
		} else if caller.Err() != nil {
			return errors.Join(context.Cause(caller), k.Locker.Unlock(ctx, l.ID))
		}
		ctx, stop := context.WithCancel(k.alive)
		k.mu.Lock()
		defer k.mu.Unlock()
		k.held[key{l.Session, l.Path}] = &lease{l, stop}
		k.keepers.Go(func() { k.keep(ctx, l, ended) })
		return nil
	})
}

func (k *Keeper) find(session string, path tree.Path) *lease {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.held[key{session, path}]
}

func (k *Keeper) keep(ctx context.Context, l store.Lock, ended <-chan struct{}) {
	renewals := time.NewTicker(k.Lease / 4)
	defer renewals.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ended:
			k.release(k.alive, l)
			return
		case <-renewals.C:
			// An error decides nothing: the store checks each write itself.
			if held, err := k.Locker.Renew(ctx, l); err == nil && !held && ctx.Err() == nil {
				renewals.Stop()
				k.Log.Warn("a directory lock was lost", "path", l.Path, "session", l.Session)
				k.Lost(l.Session, l.Path)
			}
		}
	}
}

// Unlock frees a lock, or forgets one that was lost.
func (k *Keeper) Unlock(ctx context.Context, session string, path tree.Path) error {
	return k.exclusively(ctx, func(ctx context.Context) error {
		l := k.find(session, path)
		if l == nil {
			return wire.Errorf(wire.NotHolder, "session %s has no lock on %s", session, path)
		}
		l.stop()
		k.release(ctx, l.Lock)
		return nil
	})
}

func (k *Keeper) release(ctx context.Context, l store.Lock) {
	err := k.Locker.Unlock(ctx, l.ID)
	if err != nil && k.alive.Err() != nil {
		return // it is left to Close
	} else if err != nil {
		k.Log.Warn("a directory lock is left to expire", "path", l.Path, "error", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.held, key{l.Session, l.Path})
}

// Sign makes b the write of a session, which counts on that session's locks.
func (k *Keeper) Sign(b *store.Batch, session string) error {
	k.mu.Lock()
	for _, l := range k.held {
		if l.Session == session && slices.ContainsFunc(b.Edits, l.Blocks) {
			b.Holding = append(b.Holding, l.Lock)
		}
	}
	k.mu.Unlock()
	// In this order, a session that ends meanwhile is refused here or by the store.
	b.Owner = k.owner(session)
	_, err := k.SessionEnded(session)
	return err
}

// Close frees every lock.
func (k *Keeper) Close(ctx context.Context) {
	k.stop(errors.New("the directory is closed"))
	if k.turn.Take(ctx) != nil {
		return
	}
	defer k.turn.Give()
	var ids []string
	k.mu.Lock()
	for _, l := range k.held {
		ids = append(ids, l.ID)
	}
	clear(k.held)
	k.mu.Unlock()
	if len(ids) == 0 {
		return
	}
	if err := k.Locker.Unlock(ctx, ids...); err != nil {
		k.Log.Warn("the directory locks are left to expire", "error", err)
	}
}

// Wait returns when nothing is being renewed. Closing the store, after the
// Keeper, ends a renewal that hangs.
func (k *Keeper) Wait() { k.keepers.Wait() }
