// Package wait has the ways of waiting that context and time lack.
package wait

import (
	"context"
	"iter"
	"sync"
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

// Result waits for the error that done brings, or gives ctx's cause.
func Result(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Call is for a call that cannot be interrupted. If ctx ends first, it gives the
// cause, and nobody waits for the call.
func Call(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return Result(ctx, done)
}

// Go starts run on a goroutine. stop ends its context, and waits for it.
func Go(ctx context.Context, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	return func() { cancel(); running.Wait() }
}

// Ticks yields after each interval, until ctx ends.
func Ticks(ctx context.Context, interval time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		for ticks := time.Tick(interval); ; {
			select {
			case now := <-ticks:
				if !yield(now) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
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
