// Package wait has the ways of waiting that context and time lack.
package wait

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Closed tells whether c is closed, without waiting.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// For waits until c is closed or ctx ends, and tells whether c is closed.
func For(ctx context.Context, c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return Closed(c)
	}
}

// Sleep returns false if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// Backoff gives pauses that double from first up to longest.
func Backoff(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
}

// Until returns a context that also ends, with cause, when done is closed.
func Until(parent context.Context, done <-chan struct{}, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	if Closed(done) {
		cancel(cause)
	}
	go func() {
		if For(ctx, done) {
			cancel(cause)
		}
	}()
	return ctx, func() { cancel(nil) }
}

// WithLimit is context.WithTimeoutCause, except that a negative limit is none.
func WithLimit(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	if limit < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, cause)
}

// Extended returns a context that ends extra later than ctx, for the same cause.
func Extended(ctx context.Context, extra time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancelCause(context.Background())
	stop := context.AfterFunc(ctx, func() {
		if Sleep(longer, extra) {
			cancel(context.Cause(ctx))
		}
	})
	return longer, func() { stop(); cancel(nil) }
}

// Wake leaves a value in c, which has room for one, unless one is there.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A Signal tells any number of waiters of a change. The zero Signal is ready for use.
type Signal struct{ next atomic.Pointer[chan struct{}] }

// Next returns a channel that is closed at the next Fire.
func (s *Signal) Next() <-chan struct{} {
	for {
		if next := s.next.Load(); next != nil {
			return *next
		}
		s.next.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

// Fire wakes those who wait.
func (s *Signal) Fire() {
	if next := s.next.Swap(nil); next != nil {
		close(*next)
	}
}
