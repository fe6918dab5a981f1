package machine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Party is a holder of a lock or a waiter for it.
type Party struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	Member  string `json:"member"`
	Mode    string `json:"mode"`
	Token   uint64 `json:"token"` // zero for a waiter
	Tx      string `json:"tx,omitempty"`
	Pool    string `json:"pool,omitempty"`
	Table   string `json:"table,omitempty"`
}

// LockInfo is one key's holders, by token, and its waiters, in order.
type LockInfo struct {
	Key     string  `json:"key"`
	Holders []Party `json:"holders"`
	Waiters []Party `json:"waiters"`
}

func (s *session) party(mode Mode, token uint64, l label, inTx bool) Party {
	p := Party{Session: s.id, Name: s.name, Member: s.member, Mode: mode.String(), Token: token, Pool: l.pool, Table: l.table}
	if inTx {
		p.Tx = s.tx.ID
	}
	return p
}

// Lock describes key, held or not.
func (m *Machine) Lock(key string) LockInfo {
	info := LockInfo{key, []Party{}, []Party{}}
	for _, h := range m.holds.sorted(key) {
		info.Holders = append(info.Holders, h.session.party(h.mode, h.token, h.labelled(), h.is(scoped)))
	}
	if q := m.queues[key]; q != nil {
		for p := range q.all {
			info.Waiters = append(info.Waiters, p.session.party(p.mode, 0, p.label, p.session.tx != nil))
		}
	}
	return info
}

// LockedKeys returns the first limit keys, in byte order, that start with prefix
// and are held or waited for. It also counts them all.
func (m *Machine) LockedKeys(prefix string, limit int) (keys []string, total int) {
	cut := false // keys[:limit] is sorted, and nothing above it can make the list
	for key := range m.keysInUse {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		total++
		if limit == 0 || cut && key > keys[limit-1] {
			continue
		}
		if keys = append(keys, key); len(keys)/2 > limit {
			slices.Sort(keys)
			keys, cut = keys[:limit], true
		}
	}
	slices.Sort(keys)
	return keys[:min(limit, len(keys))], total
}

func (m *Machine) keysInUse(yield func(string) bool) {
	for h := range m.holds.sole.all {
		if !yield(h.key) {
			return
		}
	}
	for key := range m.holds.shared {
		if !yield(key) {
			return
		}
	}
	for key := range m.queues {
		if !m.holds.excludes(key, nil, Exclusive) && !yield(key) {
			return
		}
	}
}

// Contention is a lock that is waited for, with the first few of its parties.
type Contention struct {
	LockInfo
	Holding int `json:"holding"`
	Waiting int `json:"waiting"`
}

// Contended describes the first limit keys that have waiters.
func (m *Machine) Contended(limit int) []Contention {
	const few = 10
	keys := slices.Sorted(maps.Keys(m.queues))
	found := make([]Contention, min(len(keys), limit))
	for i := range found {
		lock := m.Lock(keys[i])
		found[i] = Contention{Holding: len(lock.Holders), Waiting: len(lock.Waiters)}
		found[i].LockInfo = LockInfo{lock.Key, lock.Holders[:min(few, len(lock.Holders))], lock.Waiters[:min(few, len(lock.Waiters))]}
	}
	return found
}

// HeldBy counts the locks that a run's sessions hold.
func (m *Machine) HeldBy(id RunID) (held int) {
	if r := m.runs[id]; r != nil {
		for _, s := range r.sessions {
			held += s.plain.len + s.scoped.len
		}
	}
	return held
}

// Transactions lists all that are known, oldest first.
func (m *Machine) Transactions() []TxInfo { return describeTxs(m.txs) }

// Unsettled lists the in-doubt, heuristic and expired transactions, oldest first.
func (m *Machine) Unsettled() []TxInfo { return describeTxs(m.unsettled) }

func describeTxs(txs map[string]*tx) []TxInfo {
	infos := make([]TxInfo, 0, len(txs))
	for _, t := range txs {
		infos = append(infos, t.TxInfo)
	}
	slices.SortFunc(infos, func(a, b TxInfo) int { return cmp.Or(cmp.Compare(a.Began, b.Began), cmp.Compare(a.ID, b.ID)) })
	return infos
}

// SessionInfo describes a session.
type SessionInfo struct {
	Session     string `json:"session"`
	Name        string `json:"name"`
	Member      string `json:"member"`
	Tenant      string `json:"tenant"`
	PID         uint64 `json:"pid,omitempty"`
	Interactive bool   `json:"interactive"`
	Durable     bool   `json:"durable"`
	Tx          string `json:"tx,omitempty"`
	Locks       int    `json:"locks"`
	Waiting     bool   `json:"waiting"`
	Since       int64  `json:"-"` // Unix milliseconds
}

// Sessions lists the sessions, oldest first.
func (m *Machine) Sessions() []SessionInfo {
	infos := make([]SessionInfo, 0, len(m.sessions))
	for _, s := range inOrder(m.sessions) {
		info := SessionInfo{
			Session: s.id, Name: s.name, Member: s.member, Tenant: s.tenant, PID: s.pid,
			Interactive: s.flags.Has(Interactive), Durable: s.flags.Has(Durable),
			Locks: s.plain.len + s.scoped.len, Waiting: s.wait != nil, Since: s.since,
		}
		if s.tx != nil {
			info.Tx = s.tx.ID
		}
		infos = append(infos, info)
	}
	return infos
}

// TableStat counts the locks that a session was granted in a table, and its waits.
type TableStat struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	Member  string `json:"member"`
	Table   string `json:"table"`
	Locks   uint64 `json:"locks"`
	Waits   uint64 `json:"waits"`
}

// TableStats lists the counts of the open sessions.
func (m *Machine) TableStats() []TableStat {
	stats := []TableStat{}
	for _, s := range inOrder(m.sessions) {
		for _, table := range slices.Sorted(maps.Keys(s.tables)) {
			stats = append(stats, TableStat{s.id, s.name, s.member, table, s.tables[table].locks, s.tables[table].waits})
		}
	}
	return stats
}
