package api

import (
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// maxUnsent is how far a client may fall behind before it is cut off.
	maxUnsent = 64 << 20
	// batchSize is how much is worth a write of its own, and keeping for reuse.
	batchSize = 64 << 10
)

// An outbox takes messages from any goroutine without blocking, so that a
// client that stops reading stalls nobody but itself.
type outbox struct {
	write  func([]byte) error
	filled chan struct{}
	failed chan struct{}

	mu     sync.Mutex
	unsent []byte
	corked bool // the reading goroutine is about to flush, so run need not wake
	broken bool

	writing sync.Mutex
	spare   []byte
}

func newOutbox(write func([]byte) error) *outbox {
	return &outbox{write: write, filled: make(chan struct{}, 1), failed: make(chan struct{})}
}

// add queues one message, given in parts.
func (o *outbox) add(parts ...[]byte) {
	o.mu.Lock()
	overflow := len(o.unsent) > maxUnsent
	if !overflow && !o.broken {
		for _, part := range parts {
			o.unsent = append(o.unsent, part...)
		}
	}
	corked := o.corked
	o.mu.Unlock()
	if overflow {
		o.fail()
	} else if !corked {
		wait.Wake(o.filled)
	}
}

// cork holds messages back until the next flush, which the caller promises.
func (o *outbox) cork() (full bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.corked = true
	return len(o.unsent) >= batchSize
}

// flush writes what is queued, and blocks while the client does not read.
func (o *outbox) flush() {
	o.writing.Lock()
	defer o.writing.Unlock()
	o.mu.Lock()
	batch := o.unsent
	o.unsent, o.corked = o.spare, false
	o.mu.Unlock()
	if len(batch) > 0 && o.write(batch) != nil {
		o.fail()
	}
	o.spare = nil
	if cap(batch) <= batchSize {
		o.spare = batch[:0]
	}
}

func (o *outbox) fail() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.broken {
		o.broken, o.unsent = true, nil
		close(o.failed)
	}
}

// run writes messages as they come, until the client is gone or the server
// closes, when it writes the last ones.
func (o *outbox) run(gone, closing <-chan struct{}) {
	for {
		select {
		case <-o.filled:
			o.flush()
		case <-closing:
			o.flush()
			return
		case <-gone:
			return
		case <-o.failed:
			return
		}
	}
}
