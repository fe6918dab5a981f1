package gate

import (
	"context"
	"sync"
	"time"
)

// A tally is a sync.WaitGroup that may rise from zero during a wait, and whose
// wait can be given up.
type tally struct {
	mu      sync.Mutex
	count   int
	emptied chan struct{}
}

func (t *tally) add() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
}

func (t *tally) done() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count--; t.count == 0 && t.emptied != nil {
		close(t.emptied)
		t.emptied = nil
	}
}

func (t *tally) waitAtMost(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	t.wait(ctx)
}

func (t *tally) wait(ctx context.Context) {
	t.mu.Lock()
	if t.count == 0 {
		t.mu.Unlock()
		return
	}
	if t.emptied == nil {
		t.emptied = make(chan struct{})
	}
	emptied := t.emptied
	t.mu.Unlock()
	select {
	case <-emptied:
	case <-ctx.Done():
	}
}
