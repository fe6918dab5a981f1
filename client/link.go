package client

import (
	"bufio"
	"context"
	"encoding/json"
	"math"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	maxRequest = 4 << 20
	// maxUnsent bounds the requests that wait for a supervisor that is not reading.
	maxUnsent = 64 << 20
	// smallRequest fits in the smallest socket buffer.
	smallRequest = 2 << 10
	// maxSpare is the largest write buffer that is kept for reuse.
	maxSpare = 64 << 10
	// holdBack is how long a request of sendWithNext waits for another.
	holdBack = time.Millisecond
	// lastWrite is how long a client that is being closed tries to send those.
	lastWrite = time.Second
)

// A link carries requests in the order that they are sent, and matches their replies.
type link struct {
	conn    *net.UnixConn
	filled  chan struct{} // unsent is no longer empty
	done    chan struct{}
	workers sync.WaitGroup

	mu      sync.Mutex
	err     error // set before done is closed
	lastID  uint64
	pending map[uint64]*request
	unsent  []byte
	held    int         // requests in unsent that nobody is about to write
	holding *time.Timer // until they are written all the same

	writing sync.Mutex
	spare   []byte

	// These belong to whoever reads: the reading goroutine, or a borrower.
	lines   *bufio.Reader
	partial []byte
	event   func(name string, data []byte) error

	loan     chan struct{} // full while the stream can be borrowed
	recall   chan struct{}
	loanUsed atomic.Bool
	lastIdle time.Time // the reading goroutine's, like streak
	streak   int
}

func newLink(conn *net.UnixConn) *link {
	l := &link{
		conn: conn, filled: make(chan struct{}, 1), done: make(chan struct{}), pending: map[uint64]*request{},
		loan: make(chan struct{}, 1), recall: make(chan struct{}, 1),
	}
	l.holding = time.AfterFunc(holdBack, func() { wait.Wake(l.filled) })
	l.holding.Stop()
	return l
}

// run starts the reader, which calls event for each event and broken last, and the writer.
func (l *link) run(lines *bufio.Reader, event func(name string, data []byte) error, broken func(error)) {
	l.lines, l.event = lines, event
	l.workers.Go(l.write)
	l.workers.Go(func() {
		l.fail(lostConnection(l.read()))
		broken(l.err)
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, r := range l.pending {
			r.outcome <- l.err
		}
		l.pending, l.unsent = nil, nil
	})
}

func lostConnection(cause error) error {
	return errorf(Unavailable, "the connection to the supervisor is lost: %v", cause)
}

func (l *link) fail(err error) {
	l.mu.Lock()
	if l.err == nil {
		l.err = err
		close(l.done)
	}
	l.mu.Unlock()
	_ = l.conn.Close()
}

func (l *link) failure() error {
	if wait.Closed(l.done) {
		return l.err
	}
	return nil
}

// call sends r and waits for its outcome.
func (l *link) call(ctx context.Context, r *request) error {
	if err := ctx.Err(); err != nil && !r.cleanup {
		return err
	}
	l.send(r)
	_, err := l.await(ctx, r)
	return err
}

// fetch is call for a request whose result is a T. With an error, that is zero.
func fetch[T any](ctx context.Context, l *link, r *request) (T, error) {
	var result, zero T
	if err := l.call(ctx, r.then(func(data []byte) error { return json.Unmarshal(data, &result) })); err != nil {
		return zero, err // result may yet be written
	}
	return result, nil
}

// await leaves the outcome to come if ctx ends first.
func (l *link) await(ctx context.Context, r *request) (answered bool, err error) {
	if ctx.Err() == nil {
		l.borrow(r)
	}
	select {
	case err := <-r.outcome:
		return true, err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// send never waits for the supervisor. Whatever happens, r gets an outcome.
func (l *link) send(r *request) {
	alone, err := l.enqueue(r, false)
	if err != nil {
		r.outcome <- err
		return
	}
	// With all else answered the socket has room, so the writer need not wake.
	if alone && l.writing.TryLock() && l.flush(smallRequest) {
		return
	}
	wait.Wake(l.filled)
}

// sendWithNext lets r share a write, and so a commit, with the next request.
func (l *link) sendWithNext(r *request) {
	if _, err := l.enqueue(r, true); err != nil {
		r.outcome <- err
	}
}

// sendHeld comes before hanging up, which a durable session would outlive with its locks.
func (l *link) sendHeld() {
	l.mu.Lock()
	held := l.held
	l.mu.Unlock()
	if held > 0 {
		_ = l.conn.SetWriteDeadline(time.Now().Add(lastWrite)) // a closed connection fails the write too
		l.writing.Lock()
		l.flush(math.MaxInt)
	}
}

func (l *link) enqueue(r *request, hold bool) (alone bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.unsent)
	switch {
	case r.err != nil:
		return false, r.err
	case l.err != nil:
		return false, l.err
	case before > maxUnsent && !r.cleanup:
		return false, errorf(Unavailable, "cannot send %s: the supervisor is %d MiB behind in reading", r.op, before>>20)
	}
	l.lastID++
	l.unsent = r.appendLine(l.unsent, l.lastID)
	// The supervisor would refuse it without saying which request it means.
	if size := len(l.unsent) - before; size > maxRequest {
		l.unsent = l.unsent[:before]
		return false, errorf(TooLarge, "the request for %s has %d bytes; the limit is %d", r.op, size, maxRequest)
	}
	l.pending[l.lastID] = r
	if hold {
		if l.held++; l.held == 1 {
			l.holding.Reset(holdBack)
		}
	}
	return len(l.pending) == 1+l.held, nil
}

func (l *link) write() {
	for {
		select {
		case <-l.filled:
			runtime.Gosched() // callers who are ready to run get into the same write
			l.writing.Lock()
			l.flush(math.MaxInt)
		case <-l.done:
			return
		}
	}
}

// flush writes what is queued, unless that is more than limit. It unlocks writing.
func (l *link) flush(limit int) (flushed bool) {
	defer l.writing.Unlock()
	l.mu.Lock()
	batch := l.unsent
	if len(batch) == 0 || len(batch) > limit {
		l.mu.Unlock()
		return len(batch) == 0
	}
	if l.unsent, l.spare = l.spare, nil; l.held > 0 {
		l.held = 0
		l.holding.Stop()
	}
	l.mu.Unlock()
	if _, err := l.conn.Write(batch); err != nil {
		l.fail(lostConnection(err))
	}
	if cap(batch) <= maxSpare {
		l.spare = batch[:0]
	}
	return true
}
