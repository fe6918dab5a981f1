package store

import (
	"sync"
	"sync/atomic"
	"time"
)

// deliveryTurn is how long a caller of deliver is kept. It may be the log's
// goroutine, which has renewals to apply.
const deliveryTurn = 5 * time.Millisecond

// An outbox is the store's one lock, and what must be called in order once that is free.
type outbox struct {
	goroutines sync.WaitGroup // Close waits for them
	urgent     atomic.Pointer[func()]

	mu           sync.Mutex
	closed       bool
	queue, spare []func()
	delivering   bool
}

// later has f called once mu is free. The caller holds mu.
func (o *outbox) later(f func()) { o.queue = append(o.queue, f) }

// first is later for what must not wait behind replies and events. It replaces
// an earlier one that has not been called.
func (o *outbox) first(f func()) {
	o.urgent.Store(&f)
	o.later(func() {})
}

// deliver empties the outbox. Only one goroutine does so at a time, which keeps
// events and replies in order, and lets a reply call Do.
func (o *outbox) deliver() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.delivering && len(o.queue) > 0 {
		o.delivering = true
		o.emptyOutbox(time.Now())
	}
}

// emptyOutbox leaves to a new goroutine what remains after one turn.
func (o *outbox) emptyOutbox(began time.Time) {
	for len(o.queue) > 0 {
		batch := o.queue
		o.queue, o.spare = o.spare, nil
		rest := o.callUnlocked(batch, began)
		if len(rest) > 0 {
			o.queue = append(rest, o.queue...)
		} else {
			o.spare = batch[:0]
		}
		if len(o.queue) > 0 && !o.closed && time.Since(began) > deliveryTurn {
			o.goroutines.Go(func() {
				o.mu.Lock()
				defer o.mu.Unlock()
				o.emptyOutbox(time.Now())
			})
			return
		}
	}
	o.delivering = false
}

func (o *outbox) callUnlocked(batch []func(), began time.Time) (rest []func()) {
	o.mu.Unlock()
	defer o.mu.Lock()
	for i, f := range batch {
		if i > 0 && time.Since(began) > deliveryTurn {
			return batch[i:]
		}
		if o.urgent.Load() != nil {
			(*o.urgent.Swap(nil))()
		}
		batch[i] = nil
		f()
	}
	return nil
}

// update calls change with mu held, and then delivers what it has left for later.
func (o *outbox) update(change func()) {
	o.mu.Lock()
	change()
	o.mu.Unlock()
	o.deliver()
}
