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
	taken := func(key string) bool { return m.queues[key] != nil || m.holds.excludes(key, s, Exclusive) }
	if len(keys) <= firstSteps && !slices.ContainsFunc(keys, taken) || m.rulesOutCycle(s, firstSteps) {
		return 0
	}
	return m.awaited
}
