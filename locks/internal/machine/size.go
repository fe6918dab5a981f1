package machine

import "slices"

// The sizes below tell a member what a command will cost before it proposes it.

// ValueSize is zero for a missing key.
func (m *Machine) ValueSize(mapName, key string) int {
	e, _ := m.Get(mapName, key)
	return len(e.Value)
}

// SessionSize counts the locks and claims that end with a session.
func (m *Machine) SessionSize(id string) int {
	s := m.sessions[id]
	if s == nil {
		return 0
	}
	if s.tx != nil {
		return s.plain.len + s.tx.size()
	}
	return s.plain.len
}

// TxSize counts the locks and claims of a transaction.
func (m *Machine) TxSize(id string) int { return m.txs[id].size() }

func (t *tx) size() int {
	if t == nil || t.holder == nil {
		return 0
	}
	return t.holder.scoped.len + len(t.claims)
}

// LockSize counts the sharers of a key and its waiters.
func (m *Machine) LockSize(key string) int {
	size := m.holds.sharers(key)
	if q := m.queues[key]; q != nil {
		size += q.places.Len()
	}
	return size
}

// LockCount counts the locks that are held or waited for.
func (m *Machine) LockCount() int { return m.holds.len + m.awaited }

// TxCount counts the transactions that are known.
func (m *Machine) TxCount() int { return len(m.txs) }

// SearchSize estimates how much a search for a deadlock would visit, if the
// session asked for keys now.
func (m *Machine) SearchSize(id string, keys []string) int {
	s := m.sessions[id]
	if s == nil || m.awaited == 0 {
		return 0
	}
	taken := func(key string) bool {
		return m.queues[key] != nil || m.holds.excludes(key, s, Exclusive) || m.entangled(key)
	}
	if len(keys) <= firstSteps && !slices.ContainsFunc(keys, taken) || m.rulesOutCycle(s, firstSteps) {
		return 0
	}
	if m.AwaitsPrefix() {
		return m.LockCount()
	}
	return m.awaited
}

// AwaitsPrefix reports whether any prefix is waited for.
func (m *Machine) AwaitsPrefix() bool { return m.queued.prefixes.Len() > 0 }

// PrefixCount counts the prefixes that a session holds.
func (m *Machine) PrefixCount(id string) int {
	if s := m.sessions[id]; s != nil {
		return len(s.prefixes)
	}
	return 0
}

// PrefixSize counts the keys, held or waited for, that overlap a prefix, up to limit.
func (m *Machine) PrefixSize(key string, limit int) (size int) {
	for _, index := range [...]keyIndex{m.holds.index, m.queued} {
		for range index.overlapping(key, "") {
			if size++; size >= limit {
				return size
			}
		}
	}
	return size
}
