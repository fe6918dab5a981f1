package store

import (
	"context"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// A Scope is explained by package locks. The nil one has every session.
type Scope struct {
	Admit func(kind, id string) (end func(machine.Outcome), ok bool)
}

func (sc *Scope) covers(owner *Scope) bool { return sc == nil || sc == owner }

func (s *Store) admit(owner *Scope, kind, id string) (end func(machine.Outcome), ok bool) {
	if owner != nil {
		return owner.Admit(kind, id)
	}
	return s.config.Admit(kind, id)
}

// scopeOf is that of a session, which is not always its caller's.
func (s *Store) scopeOf(from caller, session string) *Scope {
	if from.scope == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if own := s.sessions.byID[session]; own != nil {
		return own.scope
	}
	return from.scope
}

// Scoped is a Store as one Scope sees it.
type Scoped struct {
	*Store
	Scope *Scope
}

// Serve is explained by package locks.
func (s Scoped) Serve(from *Stream, op string, params []byte, reply Reply) (cancel func()) {
	c := caller{stream: from, scope: s.Scope, reply: reply, op: op}
	if from != nil {
		c.lane = &from.lane
	}
	return s.do(c, params)
}

// SessionEnded returns a channel that is closed when a session of the scope ends.
func (s Scoped) SessionEnded(id string) (<-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.sessions.byID[id]
	if own == nil || !s.Scope.covers(own.scope) {
		return nil, machine.NoSession(id)
	}
	return own.ended.Next(), nil
}

// EndSessions ends all sessions of the scope.
func (s Scoped) EndSessions(ctx context.Context) error {
	const reason = "the app has exited"
	s.admission.clearWaiting(ctx, s.Scope, reason)
	s.update(func() { s.sessions.plain.forgetApp(s.Scope) })
	if s.lease != nil {
		s.sessions.warnHolders(ctx, s.Scope, reason)
	}
	return s.endAll(ctx, 0, reason)
}

// outside tells whether the member has yet to join, or to join again. Its
// sessions then exist only here.
func (s *Store) outside() bool { return s.lease != nil && !s.lease.joined }

// endAll spares those that are not interactive, if only says so.
func (s Scoped) endAll(ctx context.Context, only machine.Flags, reason string) error {
	if s.Scope != nil { // the machine knows no scopes, so each session must be named, and so be open
		applied := make(chan struct{})
		s.read(func(any, error) { close(applied) }, func() (any, error) { return nil, nil })
		if !wait.For(ctx, applied) {
			return context.Cause(ctx)
		}
	}
	end, outside := machine.Command{Op: machine.OpEndSessions, Flags: machine.All | only, Reason: reason}, false
	s.update(func() {
		var ids []string
		outside = s.outside()
		for _, own := range s.sessions.byID {
			switch {
			case !s.Scope.covers(own.scope), only != 0 && own.end == nil:
			case outside:
				s.sessions.untrack(own, machine.Lost)
			case s.Scope != nil:
				ids = append(ids, own.id)
			}
		}
		if slices.Sort(ids); s.Scope != nil {
			end = s.sessions.ending(reason, ids...)
		}
	})
	if outside || s.Scope != nil && len(end.Keys) == 0 {
		return nil
	}
	return s.await(ctx, &call{Command: end})
}

// EndInteractiveSessions ends the interactive sessions of the scope.
func (s Scoped) EndInteractiveSessions(ctx context.Context) error {
	return s.endAll(ctx, machine.Interactive, drained)
}

// isAnothers tells whether a transaction's session is open, and in another scope. The caller holds mu.
func (s Scoped) isAnothers(info machine.TxInfo) bool {
	own := s.sessions.byID[info.Session]
	return own != nil && !s.Scope.covers(own.scope)
}
