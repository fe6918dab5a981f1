package gate

import (
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// A session is a long-lived connection or stream that a ledger counts.
type session struct {
	work    drain.Work
	cut     func()
	goodbye *goodbye // nil unless we know where its messages end

	// The sessions' mu guards these.
	home, ledger *drain.Ledger
	ticket       *drain.Ticket
}

func (s *session) enter(ledger *drain.Ledger) {
	s.ledger, s.ticket = ledger, ledger.Adopt(s.work)
	s.ticket.OnAbandon(s.cut)
}

type sessions struct {
	mu  sync.Mutex
	all map[*session]struct{}
}

// begin moves admitted work to ledger, with no moment at which neither holds it.
// s is neither cut nor seen off after end.
func (all *sessions) begin(s *session, ledger *drain.Ledger, admitted *drain.Ticket) {
	all.mu.Lock()
	defer all.mu.Unlock()
	s.home = ledger
	s.enter(ledger)
	all.all[s] = struct{}{}
	admitted.Drop()
}

func (all *sessions) end(s *session) *drain.Ticket {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.all, s)
	s.ticket.OnAbandon(func() {})
	return s.ticket
}

func (all *sessions) each(in *drain.Ledger, visit func(*session)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for s := range all.all {
		if s.ledger == in {
			visit(s)
		}
	}
}

// CloseSessions cuts the long-lived connections in ledger and drops their tickets.
// Whether that abandons them is for the caller to say.
func (g *Gate) CloseSessions(ledger *drain.Ledger) {
	g.sessions.each(ledger, func(s *session) {
		s.ticket.Drop()
		s.cut()
		delete(g.sessions.all, s)
	})
}

// MoveSessions has another ledger count the WebSockets and event streams, which are
// the sessions that can end without loss. Until they are moved back, their end is
// expected: if the app ends one with no goodbye, the gate says it.
func (g *Gate) MoveSessions(from, to *drain.Ledger) {
	g.sessions.each(from, func(s *session) {
		if s.goodbye != nil {
			before := s.ticket
			s.enter(to)
			s.goodbye.expected.Store(to != s.home)
			before.Drop()
		}
	})
}

// EndSessions has each WebSocket and event stream in ledger end after its present message.
func (g *Gate) EndSessions(ledger *drain.Ledger) {
	g.sessions.each(ledger, func(s *session) {
		if s.goodbye != nil {
			s.goodbye.ask()
		}
	})
}

// becomeLongLived makes x a session, which Close does not wait for. goodbye may be nil.
func (x *exchange) becomeLongLived(kind string, goodbye *goodbye) {
	g, ledger := x.front.gate, x.app.Sessions
	x.record.LongLived, x.record.Took = true, time.Since(x.record.Began)
	g.replies.done()
	if x.passed != nil {
		x.passed.Drop()
		return
	}
	if x.via != nil {
		ledger, kind = g.config.HandedOverSessions, "handed-over "+kind
	}
	x.session = &session{work: drain.Work{Kind: kind, ID: x.id, Place: g.place}, goodbye: goodbye, cut: func() {
		x.call.hungUp.Store(true)
		x.call.interrupt()
		x.client.cut()
	}}
	g.sessions.begin(x.session, ledger, x.ticket)
}

func (x *exchange) relayEvents(r *reply) {
	if l := x.call.link; l != nil {
		l.hurry()
	}
	x.call.endOnHangUp()
	if r.fields.has("Content-Encoding") || r.fields.has("Content-Length") {
		x.becomeLongLived("event stream", nil)
		x.call.whole = x.relay(r, r.Body)
		return
	}
	body := &goodbye{source: r.Body, messages: new(events), interrupt: x.call.interrupt}
	x.becomeLongLived("event stream", body)
	x.call.whole = x.relay(r, body) && !body.said
}
