package client

import (
	"context"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// maxInvalidations is how far a subscriber may fall behind before it is told to drop everything.
	maxInvalidations = 1024
	// listenerWait bounds a grant's wait for the subscribers.
	listenerWait = time.Second
)

// A subscriber is guarded by its client's mu.
type subscriber struct {
	drop func(keys []string)
	wake chan struct{}

	queue     [][]string
	heard     uint64    // invalidations so far; the queue covers those after the present call's
	dropped   uint64    // those for which drop has returned
	callBegan time.Time // zero between calls
	advanced  wait.Signal
}

// Invalidate tells the subscribers of every other app to drop keys from cache, or
// all of it if there are none. Call it before releasing the lock that covers them.
func (c *Client) Invalidate(ctx context.Context, cache string, keys ...string) error {
	return c.link.call(ctx, newRequest("cache/invalidate").text("cache", cache).texts("keys", keys))
}

// Subscribe calls drop for each invalidation of cache, one at a time and in
// order, until stop is called. No keys means everything. That is also what drop
// hears if it falls behind, and last of all when the connection ends.
//
// An acquire returns once drop has, for all that was invalidated before the grant.
// It waits up to a second for that, and not at all if drop itself calls it.
func (c *Client) Subscribe(ctx context.Context, cache string, drop func(keys []string)) (stop func(), err error) {
	life, cancel := context.WithCancel(context.Background())
	s := &subscriber{drop: drop, wake: make(chan struct{}, 1)}
	c.mu.Lock()
	c.subscribers[cache] = append(c.subscribers[cache], s)
	c.mu.Unlock()
	stop = func() {
		cancel()
		c.unsubscribe(cache, s)
	}
	if err := c.link.call(ctx, newRequest("cache/subscribe").text("cache", cache)); err != nil {
		stop()
		return nil, err
	}
	go c.deliver(life, s)
	return stop, nil
}

func (c *Client) unsubscribe(cache string, s *subscriber) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers[cache] = slices.DeleteFunc(c.subscribers[cache], func(other *subscriber) bool { return other == s })
	if len(c.subscribers[cache]) == 0 {
		delete(c.subscribers, cache)
	}
	delete(c.behind, s)
	s.advanced.Fire()
}

func (c *Client) deliver(life context.Context, s *subscriber) {
	for life.Err() == nil {
		select {
		case <-s.wake:
			c.deliverNext(s)
		case <-c.Done():
			s.drop(nil)
			return
		case <-life.Done():
		}
	}
}

func (c *Client) deliverNext(s *subscriber) {
	c.mu.Lock()
	if len(s.queue) == 0 {
		c.mu.Unlock()
		return
	}
	keys := s.queue[0]
	s.queue[0], s.queue, s.callBegan = nil, s.queue[1:], time.Now()
	through := s.heard - uint64(len(s.queue))
	c.mu.Unlock()

	s.drop(keys)

	c.mu.Lock()
	defer c.mu.Unlock()
	s.dropped, s.callBegan = through, time.Time{}
	if len(s.queue) == 0 {
		delete(c.behind, s)
	} else {
		wait.Wake(s.wake)
	}
	s.advanced.Fire()
}

type invalidation struct {
	Cache string
	Keys  []string
}

func (c *Client) invalidateEvent(event invalidation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.subscribers[event.Cache] {
		if s.heard++; len(s.queue) < maxInvalidations {
			s.queue = append(s.queue, slices.Clone(event.Keys))
		} else {
			s.queue = [][]string{nil}
		}
		c.behind[s] = s.heard
		wait.Wake(s.wake)
	}
}

// awaitSubscribers keeps the holder of a new grant from reading what the last holder invalidated.
func (c *Client) awaitSubscribers() {
	c.mu.Lock()
	if len(c.behind) == 0 {
		c.mu.Unlock()
		return
	}
	behind := maps.Clone(c.behind)
	c.mu.Unlock()
	if inSubscriber() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), listenerWait)
	defer cancel()
	for s, heard := range behind {
		for advanced := c.nextAdvance(s, heard); advanced != nil && wait.For(ctx, advanced) && ctx.Err() == nil; {
			advanced = c.nextAdvance(s, heard)
		}
	}
}

// nextAdvance is nil if s has dropped all that it had heard, or has stopped. It is
// also nil if s is stuck, which would otherwise slow every grant.
func (c *Client) nextAdvance(s *subscriber, heard uint64) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.behind[s] == 0 || s.dropped >= heard || !s.callBegan.IsZero() && time.Since(s.callBegan) > listenerWait {
		return nil
	}
	return s.advanced.Next()
}

// inSubscriber looks at the stack, since drop is given no context that could tell.
func inSubscriber() bool {
	deliver := runtime.FuncForPC(reflect.ValueOf((*Client).deliverNext).Pointer()).Name()
	callers := make([]uintptr, 256) // from deeper than that, the caller merely waits
	for frames, more := runtime.CallersFrames(callers[:runtime.Callers(0, callers)]), true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function == deliver {
			return true
		}
	}
	return false
}
