package store

import (
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Rough times, from the benchmarks. They decide only when a request starts.
const (
	baseCost    = 5 * time.Microsecond
	byteCost    = 8 * time.Nanosecond  // to store, send or reply
	patchedCost = 30 * time.Nanosecond // for each byte that a patch reads
	itemCost    = time.Microsecond     // for each lock, claim, session or row
	// A value may grow by another member's write that this one has yet to apply,
	// so only this many requests whose cost depends on one are under way at once.
	leastPatchCost = windowSize / 32
	leastGetCost   = windowSize / 256
)

// costOf estimates how long r keeps the machine and the replies busy. The caller holds mu.
func (s *Store) costOf(r *request) time.Duration {
	if r.handle == nil {
		return 0
	}
	cost := baseCost + time.Duration(r.size)*byteCost
	switch p := r.params.(type) {
	case *writeRequest:
		if r.op == "map/patch" {
			cost = max(cost+time.Duration(s.valueSize(p.entryRef)+len(p.Value))*patchedCost, leastPatchCost)
		}
	case *entryRef:
		cost = max(cost+time.Duration(s.valueSize(*p))*byteCost, leastGetCost)
	case *mapListRequest:
		cost += pageSize * byteCost
	case *cacheRequest:
		// The subscribers here stand for those of the other members.
		cost *= time.Duration(1 + len(s.subscribers.sets[p.Cache]))
	}
	return cost + time.Duration(s.itemsOf(r))*itemCost
}

// itemsOf counts what r has to visit.
func (s *Store) itemsOf(r *request) int {
	switch p := r.params.(type) {
	case *acquireRequest:
		items := len(p.Keys) + s.prefixSize(p.Prefix)
		if p.Wait != 0 || s.machine.AwaitsPrefix() {
			items += s.machine.SearchSize(p.Session, p.Keys)
		}
		return items
	case *releaseRequest:
		return len(p.Keys) + s.prefixSize(p.Prefix)
	case *beginRequest:
		return s.machine.PrefixCount(p.Session)
	case *cancelRequest:
		return len(p.Keys)
	case *sessionRef:
		return s.machine.SessionSize(p.Session)
	case *txRef:
		return s.machine.TxSize(p.Tx) + len(s.covered.byTx[p.Tx])
	case *markedTxRef:
		return s.machine.TxSize(p.Tx) + len(s.covered.byTx[p.Tx])
	case *resolveRequest:
		return s.machine.TxSize(p.Tx)
	case *keyRef:
		key, _ := p.key() // one that is wrong costs nothing
		return s.machine.LockSize(key) + s.prefixSize(p.Prefix)
	case *adoptRequest:
		items := 0
		for id := range s.sessions.unattached[p.Name] {
			items += 1 + s.machine.SessionSize(id)
		}
		return items
	}
	switch r.op {
	case "lock/list": // a long one is made aside
		return min(s.machine.LockCount()+len(s.sessions.byID), shortListing)
	case "tx/list":
		return min(s.machine.TxCount(), shortListing)
	}
	return 0
}

// prefixSize stops counting at what fills a window.
func (s *Store) prefixSize(prefix *string) int {
	if prefix == nil {
		return 0
	}
	return s.machine.PrefixSize(machine.PrefixKey(*prefix), int(windowSize/itemCost))
}

// valueSize bounds a value as it will be after this member's writes under way.
func (s *Store) valueSize(ref entryRef) int {
	return min(s.machine.ValueSize(ref.Map, ref.Key)+s.admission.writing[ref], machine.MaxValue)
}

func (a *admission) countWrite(r *request, sign int) {
	if p, ok := r.params.(*writeRequest); ok {
		if a.writing[p.entryRef] += sign * len(p.Value); a.writing[p.entryRef] == 0 {
			delete(a.writing, p.entryRef)
		}
	}
}
