package machine

import (
	"cmp"
	"slices"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// LockInfo is one key's holders, by token, and its waiters, in order.
type LockInfo struct {
	Subject
	Holders []wire.Party `json:"holders"`
	Waiters []wire.Party `json:"waiters"`
}

func (s *session) party(mode Mode, token uint64, l label, inTx bool) wire.Party {
	p := wire.Party{Session: s.id, Name: s.name, Member: s.member, Mode: mode.String(), Token: token, Pool: l.pool, Table: l.table}
	if inTx {
		p.Tx = s.tx.ID
	}
	return p
}

func (h *hold) party() wire.Party {
	return h.session.party(h.mode, h.token, h.labelled(), h.is(scoped))
}

func (w *waiter) party() wire.Party { return w.session.party(w.mode, 0, w.label, w.session.tx != nil) }

// Lock describes key, held or not.
func (m *Machine) Lock(key string) LockInfo {
	info := LockInfo{SubjectOf(key), []wire.Party{}, []wire.Party{}}
	for _, h := range m.holds.sorted(key) {
		info.Holders = append(info.Holders, h.party())
	}
	if q := m.queues[key]; q != nil {
		for p := range q.all {
			info.Waiters = append(info.Waiters, p.party())
		}
	}
	return info
}

// Status is Lock with the holders of the prefixes above key, who come last.
func (m *Machine) Status(key string) LockInfo {
	info := m.Lock(key)
	for above := range m.holds.index.above(key) {
		for _, h := range m.holds.sorted(above) {
			info.Holders = append(info.Holders, h.partyTo(key))
		}
	}
	return info
}

// partyTo describes h as a holder of key, which it may only overlap.
func (h *hold) partyTo(key string) wire.Party {
	p := h.party()
	if h.key != key {
		p.Prefix = SubjectOf(h.key).Prefix
	}
	return p
}

// SessionCount counts the open sessions.
func (m *Machine) SessionCount() int { return len(m.sessions) }

// Contention is a lock that is waited for, with the first few of its parties. Its
// holders include those of the first keys that overlap it.
type Contention struct {
	LockInfo
	Holding int `json:"holding"`
	Waiting int `json:"waiting"`
}

// Contended describes the first limit keys that have waiters. It takes guard, the
// lock of the machine, for a slice of the work at a time.
func (m *Machine) Contended(guard sync.Locker, limit int) []Contention {
	var keys []string
	guard.Lock()
	for key := range m.queues { // a map may change while it is ranged over
		if keys = append(keys, key); len(keys)%sliceLength == 0 {
			guard.Unlock()
			keys = slices.Grow(keys, sliceLength)
			guard.Lock()
		}
	}
	guard.Unlock()
	slices.Sort(keys)
	found := []Contention{}
	for _, key := range slices.Compact(keys) {
		if len(found) >= limit {
			break
		}
		guard.Lock()
		if q := m.queues[key]; q != nil {
			found = append(found, m.contention(q))
		}
		guard.Unlock()
	}
	return found
}

func (m *Machine) contention(q *queue) Contention {
	const few = 10
	c := Contention{LockInfo: LockInfo{SubjectOf(q.key), []wire.Party{}, []wire.Party{}}, Waiting: q.places.Len()}
	keys := []string{q.key}
	for other := range m.holds.index.overlapping(q.key, "") {
		if keys = append(keys, other); len(keys) == sliceLength {
			break
		}
	}
	counted := map[*session]bool{}
	for _, key := range keys {
		for h := range m.holds.of(key) {
			if counted[h.session] {
				continue
			}
			if c.Holding++; len(keys) > 1 {
				counted[h.session] = true
			}
			i, _ := slices.BinarySearchFunc(c.Holders, h.token, func(p wire.Party, token uint64) int { return cmp.Compare(p.Token, token) })
			if i < few {
				c.Holders = slices.Insert(c.Holders[:min(len(c.Holders), few-1)], i, h.partyTo(q.key))
			}
		}
	}
	for p := range q.all {
		if c.Waiters = append(c.Waiters, p.party()); len(c.Waiters) == few {
			break
		}
	}
	return c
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

// Transactions lists all that are known. Like the lists below it has no order,
// so that the caller can sort it once the machine is free again.
func (m *Machine) Transactions() []TxInfo { return describeTxs(m.txs) }

// Unsettled lists the in-doubt, heuristic and expired transactions.
func (m *Machine) Unsettled() []TxInfo { return describeTxs(m.unsettled) }

func describeTxs(txs map[string]*tx) []TxInfo {
	infos := make([]TxInfo, 0, len(txs))
	for _, t := range txs {
		infos = append(infos, t.TxInfo)
	}
	return infos
}

// SortTxs puts the oldest first.
func SortTxs(infos []TxInfo) {
	slices.SortFunc(infos, func(a, b TxInfo) int { return cmp.Or(cmp.Compare(a.Began, b.Began), cmp.Compare(a.ID, b.ID)) })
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
	Ordinal     uint64 `json:"-"` // rises in the order of opening
}

// Sessions lists the sessions.
func (m *Machine) Sessions() []SessionInfo {
	infos := make([]SessionInfo, 0, len(m.sessions))
	for _, s := range m.sessions {
		info := SessionInfo{
			Session: s.id, Name: s.name, Member: s.member, Tenant: s.tenant, PID: s.pid,
			Interactive: s.flags.Has(Interactive), Durable: s.flags.Has(Durable),
			Locks: s.plain.len + s.scoped.len, Waiting: s.wait != nil, Since: s.since, Ordinal: s.ordinal,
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
	Ordinal uint64 `json:"-"` // the session's
}

// TableStats lists the counts of the open sessions.
func (m *Machine) TableStats() []TableStat {
	n := 0
	for _, s := range m.sessions {
		n += len(s.tables)
	}
	stats := make([]TableStat, 0, n)
	for _, s := range m.sessions {
		for table, use := range s.tables {
			stats = append(stats, TableStat{s.id, s.name, s.member, table, use.locks, use.waits, s.ordinal})
		}
	}
	return stats
}
