package locks

import (
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// A Scope is the sessions of one app, on a member that runs two.
type Scope struct{ inner store.Scope }

// NewScope returns a Scope for which admit replaces Config.Admit.
func NewScope(admit func(kind, id string) (end func(Outcome), ok bool)) *Scope {
	return &Scope{store.Scope{Admit: (&Config{Admit: admit}).admit}}
}

// In returns the store as one app sees it, or s if scope is nil. The sessions that
// its Serve opens are the scope's. SessionEnded, EndSessions, EndIdleSessions,
// Unsettled and Committing leave out all other sessions that are open.
func (s *Store) In(scope *Scope) *Store {
	if scope == nil {
		return s
	}
	return &Store{inner: s.inner, consensus: s.consensus, scope: &scope.inner}
}

func (s *Store) scoped() store.Scoped { return store.Scoped{Store: s.inner, Scope: s.scope} }
