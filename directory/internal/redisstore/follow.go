package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
)

// A flush wakes no reader, so the follower looks up this often.
const longestBlock = 15 * time.Second

// follow keeps the copy up to date until ctx ends. The stream only wakes it:
// sync reads the entries together with the head, which shows any gap.
func (s *Store) follow(ctx context.Context) {
	for before, woke := "", ""; ctx.Err() == nil; {
		cursor, err := s.look(ctx)
		from := cursor
		if cursor == before && woke != "" {
			from = woke // the stream has outlived its tree
		}
		var read []redis.XStream
		if err == nil {
			read, err = s.client.XRead(ctx, &redis.XReadArgs{Streams: []string{s.keys[changesKey], from}, Count: 1, Block: longestBlock}).Result()
		}
		if before = cursor; err == nil {
			woke = read[0].Messages[0].ID
		} else if !errors.Is(err, redis.Nil) {
			woke = ""
			_ = store.Sleep(ctx, retryPause)
		}
	}
}

// heal tries again after each failure, which the follower may not have shared.
func (s *Store) heal(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.hurt:
			if store.Sleep(ctx, retryPause) == nil {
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

func nudge(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
