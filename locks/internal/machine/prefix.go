package machine

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A prefix lock is a lock like any other, whose key is the prefix and this mark.
// No key of a user's has it, since those are UTF-8. It sorts after all that is
// beneath the prefix.
const prefixMark = "\xff"

// PrefixKey is the key of the lock on a prefix. Only cluster version 2 knows those.
func PrefixKey(prefix string) string { return prefix + prefixMark }

// CutPrefixKey undoes PrefixKey, and returns any other key as it is.
func CutPrefixKey(key string) (text string, isPrefix bool) { return strings.CutSuffix(key, prefixMark) }

// IsPrefix reports whether key is from PrefixKey.
func IsPrefix(key string) bool { return strings.HasSuffix(key, prefixMark) }

// Quote spells a key for a message.
func Quote(key string) string {
	if prefix, ok := CutPrefixKey(key); ok {
		return "prefix " + strconv.Quote(prefix)
	}
	return strconv.Quote(key)
}

// A Subject is what a lock is on, as the API spells it. It has one of its fields.
type Subject struct {
	Key    string `json:"key,omitempty"`
	Prefix string `json:"prefix,omitempty"`
}

// SubjectOf spells a key for a reply.
func SubjectOf(key string) Subject {
	if prefix, ok := CutPrefixKey(key); ok {
		return Subject{Prefix: prefix}
	}
	return Subject{Key: key}
}

// isBeneath reports whether outer is a prefix that has key, or another prefix, beneath it.
func isBeneath(key, outer string) bool {
	prefix, ok := CutPrefixKey(outer)
	return ok && strings.HasPrefix(key, prefix)
}

// enlistPrefixes makes the prefixes of s part of its transaction, if it has one.
// The locks beneath them are in no log, so the transaction may be relying on any.
func (s *session) enlistPrefixes() {
	if s.tx == nil || len(s.prefixes) == 0 {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(s.prefixes)) {
		s.prefixes[key].enlist()
	}
}

// enlist leaves h released, since there is no acquire for a first release to answer.
func (h *hold) enlist() {
	if IsPrefix(h.key) && h.session.tx != nil && !h.is(scoped) {
		h.setFlags(h.flags | scoped | released)
		h.after = h.mode
	}
}

// A HeldPrefix is what a member must know to grant locks beneath a prefix by itself.
type HeldPrefix struct {
	Key     string
	Token   uint64
	Mode    Mode // that the session has not given up
	Lasting Mode // that outlasts its transaction
	Parked  bool // an in-doubt or heuristic transaction has it
	// Reacquired says that the next release only answers an acquire in the transaction.
	Reacquired bool
}

func (h *hold) heldPrefix() HeldPrefix {
	p := HeldPrefix{Key: h.key, Token: h.token, Mode: h.mode, Lasting: h.mode, Parked: h.session.standIn()}
	if h.is(scoped) {
		if p.Lasting, p.Reacquired = h.after, !h.is(released); h.is(released) {
			p.Mode = h.after
		}
	}
	return p
}

// HeldPrefix is zero unless the session holds key, or a transaction that it prepared does.
func (m *Machine) HeldPrefix(session, key string) HeldPrefix {
	if s := m.sessions[session]; s != nil {
		if h := m.ownHold(key, s); h != nil {
			return h.heldPrefix()
		}
	}
	return HeldPrefix{}
}

// Covering returns the strongest of the prefixes above key that the session itself
// holds, and of those the shortest. Its Mode is None if there is none.
func (m *Machine) Covering(session, key string) (best HeldPrefix) {
	if s := m.sessions[session]; s != nil && len(s.prefixes) > 0 {
		for above := range m.holds.index.above(key) {
			if h := s.prefixes[above]; h != nil && h.heldPrefix().Mode >= best.Mode {
				best = h.heldPrefix()
			}
		}
	}
	return best
}

// Knows reports whether a release of key by the session would find a lock, held or lost.
func (m *Machine) Knows(session, key string) bool {
	s := m.sessions[session]
	return s != nil && m.knows(s, key)
}

// MayAcquire returns the session's active transaction, if any, and the error that
// an acquire would get whatever its keys.
func (m *Machine) MayAcquire(session string) (tx string, err error) {
	s := m.sessions[session]
	if s == nil {
		return "", NoSession(session)
	}
	if s.tx != nil {
		tx = s.tx.ID
	}
	return tx, s.mayAcquire()
}

// Tx is zero for a transaction that is not known.
func (m *Machine) Tx(id string) TxInfo {
	if t := m.txs[id]; t != nil {
		return t.TxInfo
	}
	return TxInfo{}
}
