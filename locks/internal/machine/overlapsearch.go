package machine

import "container/list"

// recentHolds is how many of the start's locks are tried before all that is beneath a prefix.
const recentHolds = 64

// A want is what the places of one mode in one queue have in common.
type want struct {
	queue *queue
	mode  Mode
}

// An overlapSearch is what a search remembers of entangled queues.
type overlapSearch struct {
	wants  map[want]bool                // whose holders are reached
	before map[want]uint64              // the arrival up to which their rivals are
	rivals map[*list.List]*list.Element // the first of a queue's arrivals that is not
}

// followEntangled takes none of the search's shortcuts: those ahead in this queue
// may have other rivals than p has.
func (f *search) followEntangled(p *place) {
	if f.wants == nil {
		f.overlapSearch = overlapSearch{map[want]bool{}, map[want]uint64{}, map[*list.List]*list.Element{}}
	}
	if f.followStart(p) {
		return
	}
	key, w := p.queue.key, want{p.queue, p.mode}
	if !f.wants[w] {
		f.wants[w] = p.session != f.start
		f.reachExcluding(p, key)
		for other := range f.holds.index.overlapping(key, "") {
			if f.reachExcluding(p, other); !f.spend(1) {
				return
			}
		}
	}
	if e := p.inQueue.Prev(); e != nil {
		f.reach(step{p.session, e.Value.(*place).session, key, behind})
	}
	if !p.passes && f.before[w] < p.arrival {
		f.before[w] = p.arrival
		for other := range f.queued.overlapping(key, "") {
			if f.reachRivals(p, f.queues[other]); !f.spend(1) {
				return
			}
		}
	}
}

// followStart finds the usual cycle at once: a prefix waits for a session that goes
// on locking beneath it.
func (f *search) followStart(p *place) (closed bool) {
	if p.session == f.start || !IsPrefix(p.queue.key) {
		return false
	}
	for _, l := range [...]*holdList{&f.start.scoped, &f.start.plain} {
		for h, n := l.last, 0; h != nil && n < recentHolds; h, n = h.prev, n+1 {
			if isBeneath(h.key, p.queue.key) && max(h.mode, p.mode) == Exclusive {
				f.reach(step{p.session, f.start, p.queue.key, heldBy})
				return true
			}
		}
	}
	return false
}

func (f *search) reachExcluding(p *place, key string) {
	if f.holds.excludes(key, p.session, p.mode) {
		f.reachHolders(p, key)
	}
}

func (f *search) reachRivals(p *place, q *queue) {
	for _, rivals := range q.rivalsOf(p.mode) {
		e, begun := f.rivals[rivals]
		if !begun {
			e = rivals.Front()
		}
		for ; e != nil && e.Value.(*place).arrival < p.arrival && f.spend(1); e = e.Next() {
			f.reach(step{p.session, e.Value.(*place).session, p.queue.key, after})
		}
		f.rivals[rivals] = e
	}
}

// overlapWaiters is waitersFor for the queues that overlap key, whose party is s.
func (m *Machine) overlapWaiters(key string, s *session, since uint64, yield func(*session) bool) bool {
	if !m.queued.mayOverlap(key) {
		return true
	}
	for other := range m.queued.overlapping(key, "") {
		for p := range m.queues[other].all {
			var waiter *session
			if p.session != s && p.arrival > since {
				waiter = p.session
			}
			if !yield(waiter) {
				return false
			}
		}
	}
	return true
}
