package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// A flush wakes no reader, so the follower looks up this often.
const longestBlock = 15 * time.Second

// follow keeps the copy up to date until ctx ends. The stream only wakes it:
// sync reads the entries together with the head, which shows any gap.
func (s *Store) follow(ctx context.Context) {
	for before, woke, unlocked := "", "", "0"; ctx.Err() == nil; {
		cursor, err := s.look(ctx)
		from := cursor
		if cursor == before && woke != "" {
			from = woke // the stream has outlived its tree
		}
		var next string
		if err == nil {
			next, err = s.awaitChange(ctx, from, &unlocked)
		}
		if before = cursor; err == nil {
			woke = next
		} else if !errors.Is(err, redis.Nil) {
			woke = ""
			wait.Sleep(ctx, retryPause)
		}
	}
}

// awaitChange returns the id of the change after from. Meanwhile it passes on the
// news of unlocks after the one that unlocked names.
func (s *Store) awaitChange(ctx context.Context, from string, unlocked *string) (string, error) {
	for began := time.Now(); time.Since(began) < longestBlock; {
		read, err := s.client.XRead(ctx, &redis.XReadArgs{Streams: []string{s.keys[changesKey], s.keys[unlocksKey], from, *unlocked}, Count: 1, Block: longestBlock}).Result()
		if err != nil {
			return "", err
		}
		for _, stream := range read {
			if stream.Stream == s.keys[changesKey] {
				return stream.Messages[0].ID, nil
			}
			*unlocked = stream.Messages[0].ID
			s.freed.Fire()
		}
	}
	return "", redis.Nil
}

// resyncAfterFailures tries again after each failure, which the follower may not have shared.
func (s *Store) resyncAfterFailures(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.callFailed:
			if wait.Sleep(ctx, retryPause) {
				_, _ = s.look(ctx) // reported by sync
			}
		}
	}
}

// look synchronises, and returns the place in the stream from which to wait.
func (s *Store) look(ctx context.Context) (string, error) {
	if err := s.syncing.Take(ctx); err != nil {
		return "", err
	}
	defer s.syncing.Give()
	err := s.sync(ctx)
	if lostChanges(err) {
		err = nil // the repair will come through the stream
	}
	return s.seen, err
}
