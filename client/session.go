package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// SessionOptions are all optional.
type SessionOptions struct {
	// Name and Tenant are shown to administrators.
	Name, Tenant string
	// PID ends the session when that process, as the supervisor sees it, exits.
	PID int
	// TTL ends the session if this process is frozen for so long. The client
	// sends the keepalives.
	TTL time.Duration
	// Interactive makes a drain wait for the session, and refuse new ones.
	Interactive bool
	// Durable lets the session outlive its app, for the next one in its standby
	// group to adopt. Leave it open at exit: Close ends it for good.
	Durable bool
	// ReleaseWithoutWaiting has Release return at once. The release goes with the
	// client's next call, or within a millisecond, and always before that call. It
	// reports only a loss that is known already. If it fails, the session is closed.
	ReleaseWithoutWaiting bool
}

// Session is one thread of work: it owns locks, has at most one active
// transaction, and waits for one lock at a time. Give each goroutine its own.
type Session struct {
	client *Client
	id     string
	turn   chan struct{}   // full from an acquire's start until it is answered or undone
	life   context.Context // ends with the session
	finish context.CancelCauseFunc

	releaseWithoutWaiting bool

	mu       sync.Mutex
	held     map[string]*Lock
	prefixes map[string]*Lock
	tx       *Tx // the active one
	hooks    map[string]*registeredHook
}

func (c *Client) newSession() *Session {
	s := &Session{client: c, turn: make(chan struct{}, 1), held: map[string]*Lock{}, prefixes: map[string]*Lock{}, hooks: map[string]*registeredHook{}}
	s.life, s.finish = context.WithCancelCause(context.Background())
	return s
}

// OpenSession starts a session. If ctx ends first, none is left open.
func (c *Client) OpenSession(ctx context.Context, o SessionOptions) (*Session, error) {
	s := c.newSession()
	s.releaseWithoutWaiting = o.ReleaseWithoutWaiting
	r := newRequest("session/open").text("name", o.Name).text("tenant", o.Tenant).duration("ttl", o.TTL).
		flag("interactive", o.Interactive).flag("durable", o.Durable).then(decoding(s.opened))
	if o.PID != 0 {
		r.value("pid", o.PID)
	}
	if _, err := c.link.callOrUndo(ctx, r, ifTaken(s.Close)); err != nil {
		return nil, err
	}
	if o.TTL > 0 {
		go s.keepAlive(max(o.TTL/4, time.Millisecond))
	}
	return s, nil
}

func (s *Session) opened(reply struct{ Session string }) {
	s.id = reply.Session
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.client.sessions[s.id] = s
}

// session is nil if it has ended.
func (c *Client) session(id string) *Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sessions[id]
}

// ID is the session's id, as in a lock's status.
func (s *Session) ID() string { return s.id }

// Close rolls back the active transaction, frees the locks and ends a wait.
// It is sent even if ctx has ended, and may be repeated.
func (s *Session) Close(ctx context.Context) error {
	s.end(errorf(NotFound, "session %s is closed", s.id))
	err := s.client.link.call(ctx, newCleanup("session/close").text("session", s.id))
	if errors.Is(err, NotFound) {
		return nil
	}
	return err
}

func (s *Session) keepAlive(interval time.Duration) {
	for range wait.Ticks(s.life, interval) {
		err := s.client.link.call(s.life, newCleanup("session/keepalive").text("session", s.id))
		if errors.Is(err, NotFound) {
			s.end(err)
		}
	}
}

func (s *Session) end(cause error) {
	s.client.mu.Lock()
	delete(s.client.sessions, s.id)
	s.client.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finish(cause)
	for key, l := range s.held {
		l.lose(key, cause.Error())
	}
	for prefix, l := range s.prefixes {
		l.lose(prefix, cause.Error())
	}
}
