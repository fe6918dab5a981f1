package machine

import (
	"fmt"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// KeysPerEvent keeps a LockLost event well below the size of a request.
const KeysPerEvent = 500

// release frees nothing if a key was never the session's. Keys that were taken
// from it are reported, but the others are freed: it is done with them.
func (m *Machine) release(s *session, c *Command) (result Result) {
	for _, key := range c.Keys {
		if s.wait.wants(key) {
			return stillWaiting(s)
		}
		if !m.knows(s, key) {
			return failure(wire.NotHolder, "%s does not hold lock %s", s, Quote(key))
		}
	}
	for _, key := range c.Keys {
		if _, lost := s.lost[key]; lost {
			m.forgetLoss(s, key)
			result = failure(wire.LockLost, "lock %s was taken from %s", Quote(key), s)
		} else {
			m.letGo(m.ownHold(key, s), c.Mode)
		}
	}
	return result
}

func (m *Machine) knows(s *session, key string) bool {
	_, lost := s.lost[key]
	return lost || m.ownHold(key, s) != nil
}

// ownHold is the hold of s on key, or else that of a transaction that s prepared.
func (m *Machine) ownHold(key string, s *session) *hold {
	own := m.holds.find(key, s)
	if own != nil || s.parked == 0 {
		return own
	}
	consider := func(h *hold) {
		if h != nil && h.session.id == s.id && (own == nil || h.token > own.token) {
			own = h
		}
	}
	if parked := m.parkedBy[s.id]; len(parked) < m.holds.sharers(key) {
		for t := range parked {
			consider(m.holds.find(key, t.holder))
		}
		return own
	}
	for h := range m.holds.of(key) {
		consider(h)
	}
	return own
}

func (m *Machine) letGo(h *hold, keep Mode) {
	h.preserve()
	h.flags &^= fresh
	if !h.is(scoped) {
		m.lower(h, keep)
		return
	}
	// The first release answers the transaction's acquire, a second the one before it.
	if keep == Share || h.is(released) {
		h.after = keep
	}
	h.flags |= released
}

func (m *Machine) expireLock(s *session, c *Command) {
	h := m.pooled(s, c.Key, c.Token)
	if h == nil {
		return
	}
	reason := fmt.Sprintf("the timeout of pool %q passed", h.labelled().pool)
	if h.session == s {
		m.revoke(h, reason)
	} else if h.after != None {
		// An in-doubt transaction keeps its lock, but will not hand it back.
		h.preserve()
		h.after = None
		if m.holds.find(h.key, s) == nil {
			m.recordLoss(s, h.key)
			m.tellLost(s, []*hold{h}, reason)
		}
	}
}

func (m *Machine) pooled(s *session, key string, token uint64) *hold {
	h := m.holds.find(key, s)
	if s.parked > 0 && (h == nil || h.token != token) {
		h = m.withToken(key, token)
	}
	if h == nil || h.token != token || h.session.id != s.id || h.labelled().pool == "" {
		return nil
	}
	return h
}

// Pooled reports whether the lock of a PoolLocked event is still held under that token.
func (m *Machine) Pooled(session, key string, token uint64) bool {
	s := m.sessions[session]
	return s != nil && m.pooled(s, key, token) != nil
}

func (m *Machine) forceRelease(key string) Result {
	holds := m.holds.sorted(key)
	if len(holds) == 0 {
		if prefix := PrefixKey(key); len(m.holds.sorted(prefix)) > 0 {
			return failure(wire.Conflict, "lock %s is a prefix, which is %s: release it with --prefix", Quote(key), m.holders(prefix))
		}
		for above := range m.holds.index.above(key) {
			return failure(wire.Conflict, "lock %s is beneath %s, which is %s: release that", Quote(key), Quote(above), m.holders(above))
		}
		return failure(wire.NotFound, "nobody holds lock %s", Quote(key))
	}
	for _, h := range holds {
		if h.session.standIn() {
			return failure(wire.Conflict, "lock %s belongs to %s: settle that with `tx resolve`", Quote(key), h.session)
		}
	}
	for _, h := range holds {
		m.revoke(h, "an administrator released it")
	}
	return Result{}
}

// revoke takes a lock from a live session, whose transaction may have relied on it.
func (m *Machine) revoke(h *hold, reason string) {
	s := h.session
	m.tellLost(s, []*hold{h}, reason)
	m.recordLoss(s, h.key)
	why := fmt.Sprintf("lock %s was lost: %s", Quote(h.key), reason)
	if s.wait != nil && (s.tx != nil || s.wait.wants(h.key)) {
		m.failWait(s, wire.Errorf(wire.LockLost, "%s", why))
	}
	if s.tx != nil && s.tx.doomed == "" {
		s.tx.doomed = why
	}
	m.lower(h, None)
}

func (m *Machine) tellLost(s *session, holds []*hold, reason string) {
	for _, e := range losses(s, holds, reason) {
		m.tell(s.run, e)
	}
}

// losses gives each prefix an event of its own.
func losses(s *session, holds []*hold, reason string) (events []Event) {
	for part := range slices.Chunk(holds, KeysPerEvent) {
		e := Event{Kind: LockLost, Session: s.id, Reason: reason, Keys: make([]string, 0, len(part))}
		for _, h := range part {
			if IsPrefix(h.key) {
				events = append(events, Event{Kind: LockLost, Session: s.id, Reason: reason, Keys: []string{h.key}, Token: h.token})
			} else {
				e.Keys, e.Token = append(e.Keys, h.key), max(e.Token, h.token)
			}
		}
		if len(e.Keys) > 0 {
			events = append(events, e)
		}
	}
	return events
}

// recordLoss lets a later release say lock_lost. Past the bound it says not_holder.
func (m *Machine) recordLoss(s *session, key string) {
	if _, known := s.lost[key]; known || m.lost >= MaxLocks {
		return
	}
	if s.lost == nil {
		s.lost = map[string]struct{}{}
	}
	s.lost[key] = struct{}{}
	m.lost++
}

func (m *Machine) forgetLoss(s *session, key string) {
	if _, known := s.lost[key]; known {
		delete(s.lost, key)
		m.lost--
	}
}
