package machine

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unique"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A LockView is the lock table as it was at one moment, to be listed while the
// machine goes on.
type LockView struct {
	holds  *holdView
	owners []owner
}

// An owner is a session or a stand-in that holds or waits. See waitingSession
// for why wait may be read.
type owner struct {
	id, name, member, tx string
	plain, scoped        frozenList
	wait                 *waiter
}

// A compactParty is a Party in few bytes, since there may be a million.
type compactParty struct {
	key             string
	owner           *owner
	label           unique.Handle[label] // of a hold
	order           int64                // a hold's token, or a waiter's rank
	mode            Mode
	waiting, scoped bool
}

// LockView takes its guard as View does.
func (m *Machine) LockView(guard sync.Locker) *LockView {
	v := &LockView{holds: newHoldView(guard), owners: make([]owner, 0, len(m.sessions)+len(m.unsettled))}
	for _, s := range m.sessions {
		v.add(s)
	}
	for _, t := range m.unsettled {
		if t.holder != nil {
			v.add(t.holder)
		}
	}
	return v
}

func (v *LockView) add(s *session) {
	o := owner{id: s.id, name: s.name, member: s.member, plain: v.holds.freeze(&s.plain), scoped: v.holds.freeze(&s.scoped), wait: s.wait}
	if s.tx != nil {
		o.tx = s.tx.ID
	}
	v.owners = append(v.owners, o)
}

// compactParties yields all waiters before any holder.
func (v *LockView) compactParties(yield func(compactParty) bool) {
	for i := range v.owners {
		if o := &v.owners[i]; o.wait != nil {
			for _, p := range o.wait.places {
				if !yield(compactParty{key: p.queue.key, owner: o, order: int64(p.rank), mode: o.wait.mode, waiting: true, scoped: true}) {
					return
				}
			}
		}
	}
	for i := range v.owners {
		o := &v.owners[i]
		for _, list := range [...]frozenList{o.plain, o.scoped} {
			for h := range list.all {
				if !yield(compactParty{key: h.key, owner: o, label: h.label, order: int64(h.token), mode: h.mode, scoped: h.is(scoped)}) {
					return
				}
			}
		}
	}
}

func (v *LockView) size() (compactParties int) {
	for _, o := range v.owners {
		if compactParties += o.plain.len + o.scoped.len; o.wait != nil {
			compactParties += len(o.wait.places)
		}
	}
	return compactParties
}

// A LockList is keys that are held or waited for, in byte order. It never changes.
type LockList struct {
	// Total also counts the keys past the limit.
	Total          int
	compactParties []compactParty
	starts         []int32 // of each key's compactParties, and then their end
}

// List ends the view. It gives the first limit keys that start with prefix, or all
// if limit is 0, with the parties of one member, or of all if member is empty.
func (v *LockView) List(prefix, member string, limit int) *LockList {
	defer v.holds.close()
	l, room := new(LockList), v.size()
	if limit > 0 && limit < room/2 {
		room = 2 * limit
	}
	l.compactParties = make([]compactParty, 0, room)
	counted := map[string]struct{}{} // the keys that can come again
	beyond := ""                     // the first key that is known to miss the list
	for s := range v.compactParties {
		if !strings.HasPrefix(s.key, prefix) || member != "" && s.owner.member != member {
			continue
		}
		if _, known := counted[s.key]; !known {
			if l.Total++; s.waiting || s.mode == Share {
				counted[s.key] = struct{}{}
			}
		}
		if len(l.compactParties) == cap(l.compactParties) {
			beyond = cmp.Or(l.cut(limit), beyond)
			l.compactParties = slices.Grow(l.compactParties, len(l.compactParties))
		}
		if beyond == "" || s.key < beyond {
			l.compactParties = append(l.compactParties, s)
		}
	}
	l.cut(limit)
	return l
}

// cut sorts the list, drops the keys past limit, and returns the first of those.
func (l *LockList) cut(limit int) (dropped string) {
	slices.SortFunc(l.compactParties, func(a, b compactParty) int {
		if order := strings.Compare(a.key, b.key); order != 0 {
			return order
		}
		return cmp.Compare(a.order, b.order)
	})
	l.starts = l.starts[:0]
	for i, s := range l.compactParties {
		if i > 0 && s.key == l.compactParties[i-1].key {
			continue
		}
		if limit > 0 && len(l.starts) == limit {
			l.compactParties, dropped = l.compactParties[:i], s.key
			break
		}
		l.starts = append(l.starts, int32(i))
	}
	l.starts = append(l.starts, int32(len(l.compactParties)))
	return dropped
}

// Len counts the keys.
func (l *LockList) Len() int { return len(l.starts) - 1 }

// Key is the key of Lock(i).
func (l *LockList) Key(i int) string { return l.compactParties[l.starts[i]].key }

// Lock describes one of the keys.
func (l *LockList) Lock(i int) LockInfo {
	info := LockInfo{SubjectOf(l.Key(i)), []wire.Party{}, []wire.Party{}}
	for _, s := range l.compactParties[l.starts[i]:l.starts[i+1]] {
		p := wire.Party{Session: s.owner.id, Name: s.owner.name, Member: s.owner.member, Mode: s.mode.String()}
		if s.scoped {
			p.Tx = s.owner.tx
		}
		if s.waiting {
			p.Pool, p.Table = s.owner.wait.label.pool, s.owner.wait.label.table
			info.Waiters = append(info.Waiters, p)
		} else {
			labels := (&hold{label: s.label}).labelled()
			p.Pool, p.Table, p.Token = labels.pool, labels.table, uint64(s.order)
			info.Holders = append(info.Holders, p)
		}
	}
	return info
}
