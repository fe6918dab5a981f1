package client

import (
	"context"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// maxInvalidations is how far a subscriber may fall behind before it is told to drop everything.
const maxInvalidations = 1024

type subscriber struct {
	queue  chan []string
	missed chan struct{}
}

// Invalidate tells the subscribers on every other member to drop keys from
// cache, or all of it if there are none. This member's are not told.
func (c *Client) Invalidate(ctx context.Context, cache string, keys ...string) error {
	return c.link.call(ctx, newRequest("cache/invalidate").text("cache", cache).texts("keys", keys))
}

// Subscribe calls drop for each invalidation of cache, one at a time and in
// order, until stop is called. No keys means everything. That is also what drop
// hears if it falls behind, and last of all when the connection ends.
func (c *Client) Subscribe(ctx context.Context, cache string, drop func(keys []string)) (stop func(), err error) {
	life, cancel := context.WithCancel(context.Background())
	s := &subscriber{queue: make(chan []string, maxInvalidations), missed: make(chan struct{}, 1)}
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
	go s.deliver(life, c.Done(), drop)
	return stop, nil
}

func (c *Client) unsubscribe(cache string, s *subscriber) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers[cache] = slices.DeleteFunc(c.subscribers[cache], func(other *subscriber) bool { return other == s })
	if len(c.subscribers[cache]) == 0 {
		delete(c.subscribers, cache)
	}
}

func (s *subscriber) deliver(life context.Context, broken <-chan struct{}, drop func([]string)) {
	for life.Err() == nil {
		select {
		case keys := <-s.queue:
			drop(keys)
		case <-s.missed:
			drop(nil)
		case <-broken:
			drop(nil)
			return
		case <-life.Done():
		}
	}
}

type invalidation struct {
	Cache string
	Keys  []string
}

func (c *Client) invalidateEvent(event invalidation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.subscribers[event.Cache] {
		select {
		case s.queue <- slices.Clone(event.Keys):
		default:
			wait.Wake(s.missed)
		}
	}
}
