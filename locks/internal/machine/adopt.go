package machine

import (
	"cmp"
	"slices"
)

// adoptOrphans gives the live run r the durable sessions of its group. Their
// locks get new tokens, so that whoever had them before is refused.
func (m *Machine) adoptOrphans(r *run) {
	keeper := m.keepers[r.profile.Group]
	if keeper == nil {
		return
	}
	delete(m.keepers, r.profile.Group)
	orphans := inOrder(keeper.sessions)
	// At version 1 a session that was opened again does not count all of its own.
	anyParked := slices.ContainsFunc(orphans, func(s *session) bool { return s.parked > 0 })
	for _, s := range orphans {
		s.moveTo(r)
		m.lost -= len(s.lost)
		s.lost = nil
		m.tell(r, Event{Kind: SessionAdopted, Session: s.id, Name: s.name, Ref: s.ttl})
		if anyParked {
			for _, holder := range m.standInsOf(s) {
				m.renumber(holder, r)
			}
		}
		m.renumber(s, r)
		s.adopted = m.token
	}
}

// standInsOf lists the holders of a session's in-doubt and heuristic transactions, by their ids.
func (m *Machine) standInsOf(s *session) (standIns []*session) {
	for t := range m.parkedBy[s.id] {
		standIns = append(standIns, t.holder)
	}
	slices.SortFunc(standIns, func(a, b *session) int { return cmp.Compare(a.tx.ID, b.tx.ID) })
	return standIns
}

func (m *Machine) renumber(holder *session, owner *run) {
	m.token++
	for h := range holder.holds {
		m.holds.setToken(h, m.token)
		h.span = 0
		if h.flags &^= fresh; h.is(scoped) {
			h.flags |= released // the new owner has no acquire of the transaction's to answer
		}
		if pool := h.labelled().pool; pool != "" {
			m.tell(owner, Event{Kind: PoolLocked, Session: holder.id, Keys: []string{h.key}, Token: h.token, Name: pool})
		}
	}
}

// AdoptedSession is a durable session, as the app that takes it over needs to know it.
type AdoptedSession struct {
	Session     string     `json:"session"`
	Name        string     `json:"name"`
	Tenant      string     `json:"tenant"`
	TTL         float64    `json:"ttl"` // in seconds; 0 for none
	Interactive bool       `json:"interactive"`
	Locks       []HeldLock `json:"locks"`
}

// HeldLock is one lock of an AdoptedSession.
type HeldLock struct {
	Subject
	Mode  string `json:"mode"`
	Token uint64 `json:"token"`
}

// AdoptedSessions describes those of the sessions that are open, oldest first. Their
// locks include those that an in-doubt transaction will hand back.
func (m *Machine) AdoptedSessions(ids []string) []AdoptedSession {
	var sessions []*session
	for _, id := range ids {
		if s := m.sessions[id]; s != nil {
			sessions = append(sessions, s)
		}
	}
	slices.SortFunc(sessions, byOrdinal)
	adoptedSessions := make([]AdoptedSession, len(sessions))
	for i, s := range sessions {
		adoptedSessions[i] = AdoptedSession{s.id, s.name, s.tenant, float64(s.ttl) / 1e9, s.flags.Has(Interactive), keptLocks(s, m.standInsOf(s))}
	}
	return adoptedSessions
}

// keptLocks lists by key what s holds apart from its transactions.
func keptLocks(s *session, standIns []*session) []HeldLock {
	locks := []HeldLock{}
	for _, holder := range append([]*session{s}, standIns...) {
		for h := range holder.holds {
			mode := h.mode
			if h.is(scoped) {
				mode = h.after
			}
			if mode != None {
				locks = append(locks, HeldLock{SubjectOf(h.key), mode.String(), h.token})
			}
		}
	}
	slices.SortStableFunc(locks, func(a, b HeldLock) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Prefix, b.Prefix)) })
	return slices.CompactFunc(locks, func(a, b HeldLock) bool { return a.Subject == b.Subject })
}
