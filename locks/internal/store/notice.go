package store

import (
	"context"
	"slices"
	"time"
)

// noticeTime is how long a holder that has outlived the app gets to stop.
const noticeTime = time.Second

// giveNotice tells holders that are still connected, such as a lock command,
// that their locks are lost, and waits for them to hang up. Otherwise a waiter
// on another member would hear of the grant as soon as they of the loss.
func (s *Store) giveNotice(ctx context.Context, reason string) {
	var ends []<-chan struct{}
	told := map[*session][]uint64{}
	s.update(func() {
		for _, e := range s.machine.Losses(s.run, reason) {
			if own := s.sessions[e.Session]; own != nil && own.stream != s.plain && !own.stream.closed {
				s.tellLockLost(&e)
				told[own] = append(told[own], e.Token)
			}
		}
		// Only now, since the events of one batch share a token.
		for own, tokens := range told {
			own.notified = slices.Concat(own.notified, tokens)
			slices.Sort(own.notified)
			ends = append(ends, own.endedSignal())
		}
	})
	ctx, cancel := partOf(ctx, noticeTime)
	defer cancel()
	for _, ended := range ends {
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// partOf ends after limit, or sooner to keep half of ctx's time for leaving.
func partOf(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, limit)
}
