package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// maxSticky bounds the sessions that are active, and half of those remembered.
const maxSticky = 100_000

// A stickyKey is a digest of a cookie's value, which is a secret. Zero is none.
type stickyKey [16]byte

// Sticky follows the stateful HTTP sessions that this server's app has begun,
// for all of its gates. A nil *Sticky follows none.
type Sticky struct {
	cookie string
	idle   time.Duration
	// sessions has each one that has not gone idle, and requests their
	// requests that came after the gates had closed.
	sessions, requests *drain.Ledger

	mu           sync.Mutex
	active       map[stickyKey]*stickySession
	newer, older map[stickyKey]struct{} // the cookies that the app has set
}

type stickySession struct {
	ticket   *drain.Ticket
	requests int
	lastUsed time.Time
	timer    *time.Timer
}

// NewSticky returns a Sticky for the named cookie. A session counts in sessions
// until it has had no request for idle.
func NewSticky(cookie string, idle time.Duration, sessions, requests *drain.Ledger) *Sticky {
	return &Sticky{cookie: cookie, idle: idle, sessions: sessions, requests: requests,
		active: map[stickyKey]*stickySession{}, newer: map[stickyKey]struct{}{}}
}

func keyOf(value string) stickyKey {
	sum := sha256.Sum256([]byte(value))
	return stickyKey(sum[:len(stickyKey{})])
}

func (s *Sticky) keyIn(r *http.Request) stickyKey {
	if s != nil {
		if cookie, err := r.Cookie(s.cookie); err == nil && cookie.Value != "" {
			return keyOf(cookie.Value)
		}
	}
	return stickyKey{}
}

func (s *Sticky) owns(key stickyKey) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.knows(key)
}

func (s *Sticky) knows(key stickyKey) bool {
	_, newer := s.newer[key]
	_, older := s.older[key]
	return newer || older
}

func (s *Sticky) remember(key stickyKey) {
	if len(s.newer) >= maxSticky {
		s.older, s.newer = s.newer, map[stickyKey]struct{}{}
	}
	s.newer[key] = struct{}{}
}

// admit lets a request through the closed gates if its session is active.
func (s *Sticky) admit(key stickyKey, request drain.Work) *drain.Ticket {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.active[key]
	if session == nil {
		return nil
	}
	session.lastUsed = time.Now()
	return s.requests.Adopt(request)
}

// enter keeps a request's session active until leave is called with its result.
func (s *Sticky) enter(key stickyKey, place string) *stickySession {
	if s == nil || key == (stickyKey{}) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.knows(key) {
		return nil
	}
	session := s.activate(key, place, s.sessions.Admit)
	if session != nil {
		session.requests++
	}
	return session
}

func (s *Sticky) leave(session *stickySession) {
	if session != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		session.requests--
		session.lastUsed = time.Now()
	}
}

func (s *Sticky) activate(key stickyKey, place string, admit func(drain.Work) *drain.Ticket) *stickySession {
	s.remember(key)
	if session := s.active[key]; session != nil || len(s.active) >= maxSticky {
		return session
	}
	ticket := admit(drain.Work{Kind: "HTTP session", ID: s.cookie + " #" + hex.EncodeToString(key[:4]), Place: place})
	if ticket == nil {
		return nil
	}
	session := &stickySession{ticket: ticket, lastUsed: time.Now()}
	session.timer = time.AfterFunc(s.idle, func() { s.checkIdle(key, session) })
	s.active[key] = session
	ticket.OnAbandon(func() { go s.forget(key, session) })
	return session
}

func (s *Sticky) checkIdle(key stickyKey, session *stickySession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch left := s.idle - time.Since(session.lastUsed); {
	case s.active[key] != session:
	case session.requests > 0:
		session.timer.Reset(s.idle)
	case left > 0:
		session.timer.Reset(left)
	default:
		s.end(key, (*drain.Ticket).Finish)
	}
}

func (s *Sticky) forget(key stickyKey, session *stickySession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active[key] == session {
		s.end(key, (*drain.Ticket).Drop)
	}
}

func (s *Sticky) end(key stickyKey, outcome func(*drain.Ticket)) {
	if session := s.active[key]; session != nil {
		session.timer.Stop()
		outcome(session.ticket)
		delete(s.active, key)
	}
}

// observe reads the app's reply to a request of the session old, if any.
func (s *Sticky) observe(reply *http.Response, old stickyKey, place string) {
	if s == nil || reply.Header["Set-Cookie"] == nil {
		return
	}
	cookies := reply.Cookies()
	s.mu.Lock()
	defer s.mu.Unlock()
	// A session whose cookie changes, as at a login, is the same session.
	admit := s.sessions.Admit
	if s.active[old] != nil {
		admit = s.sessions.Adopt
	}
	replaced := false
	for _, cookie := range cookies {
		if cookie.Name != s.cookie {
			continue
		}
		key := keyOf(cookie.Value)
		deleted := cookie.Value == "" || cookie.MaxAge < 0 || cookie.MaxAge == 0 && !cookie.Expires.IsZero() && time.Until(cookie.Expires) < 0
		if replaced = deleted || key != old; !deleted {
			s.activate(key, place, admit)
		}
	}
	if replaced {
		s.end(old, (*drain.Ticket).Finish)
		delete(s.newer, old)
		delete(s.older, old)
	}
}

// Close lets no more requests through the closed gates, and drops the
// sessions' tickets. It forgets no cookie.
func (s *Sticky) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.active {
		s.end(key, (*drain.Ticket).Drop)
	}
}
