package redisstore

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Lock implements store.Locker. If the reply is lost, the lock is left to expire.
func (s *Store) Lock(ctx context.Context, l store.Lock) error { return s.runLock(ctx, "lock", l) }

// Renew implements store.Locker.
func (s *Store) Renew(ctx context.Context, l store.Lock) (bool, error) {
	err := s.runLock(ctx, "renew", l)
	if err != nil && wire.AsError(err).Code == wire.LockLost {
		return false, nil
	}
	return err == nil, err
}

func (s *Store) runLock(ctx context.Context, action string, l store.Lock) error {
	// A replica that takes writes would grant what no other node sees.
	if err := s.lastProblem(); errors.Is(err, errReplica) {
		return err
	}
	reply, err := lockScript.Run(ctx, s.client, s.keys, action, encode(l), l.Lease.Milliseconds(), store.MaxLocks).StringSlice()
	if err != nil {
		return s.failed(err)
	}
	_, err = verdict(reply)
	return err
}

// Unlock implements store.Locker.
func (s *Store) Unlock(ctx context.Context, ids ...string) error {
	if err := s.client.HDel(ctx, s.keys[locksKey], ids...).Err(); err != nil {
		return s.failed(err)
	}
	// Waiters that miss this find out at their next try.
	s.client.XAdd(ctx, &redis.XAddArgs{Stream: s.keys[unlocksKey], MaxLen: 1, Values: []string{"", ""}})
	return nil
}

// Freed implements store.Locker.
func (s *Store) Freed() <-chan struct{} { return s.freed.Next() }
