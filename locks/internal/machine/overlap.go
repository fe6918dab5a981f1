package machine

import (
	"container/list"
	"slices"
)

// Locks whose keys overlap exclude each other as if they had one key. Their waiters
// are in different queues, so those whose modes conflict go by their arrival.

// maxDetours bounds the searches for one request.
const maxDetours = 32

// entangled reports whether a waiter for key may wait for more than that key's parties.
func (m *Machine) entangled(key string) bool {
	return IsPrefix(key) || m.holds.index.overlaps(key) || m.queued.overlaps(key)
}

// heldInTheWay is another key whose holders keep s from having key in mode, or "".
func (m *Machine) heldInTheWay(key string, s *session, mode Mode, from string) string {
	if m.holds.index.mayOverlap(key) {
		for other := range m.holds.index.overlapping(key, from) {
			if m.holds.excludes(other, s, mode) {
				return other
			}
		}
	}
	return ""
}

// waitingInTheWay is a place in another queue that goes before a request for key
// which arrived when it did, or nil.
func (m *Machine) waitingInTheWay(key string, mode Mode, arrival uint64, from string) *place {
	if m.queued.mayOverlap(key) {
		for other := range m.queued.overlapping(key, from) {
			for _, rivals := range m.queues[other].rivalsOf(mode) {
				if e := rivals.Front(); e != nil && e.Value.(*place).arrival < arrival {
					return e.Value.(*place)
				}
			}
		}
	}
	return nil
}

// rivalsOf lists the places whose modes conflict with mode.
func (q *queue) rivalsOf(mode Mode) []*list.List {
	if mode == Exclusive {
		return []*list.List{&q.arrivals[Exclusive], &q.arrivals[Share]}
	}
	return []*list.List{&q.arrivals[Exclusive]}
}

// overlapHoldsUp goes on from what it found last, so that the locks beneath a prefix
// are not all visited again as each is freed.
func (m *Machine) overlapHoldsUp(p *place) bool {
	if held := m.heldInTheWay(p.queue.key, p.session, p.mode, p.obstacle); held != "" {
		p.obstacle = held
		return true
	}
	if p.passes {
		return false
	}
	ahead := m.waitingInTheWay(p.queue.key, p.mode, p.arrival, p.obstacle)
	if ahead != nil {
		p.obstacle = ahead.queue.key
	}
	return ahead != nil
}

// goesFirst reports whether s holds key or a prefix above it, and so does not line
// up behind those who wait for that.
func (m *Machine) goesFirst(key string, s *session) bool {
	if len(s.prefixes) > 0 {
		for above := range m.holds.index.above(key) {
			if s.prefixes[above] != nil {
				return true
			}
		}
	}
	return m.holds.find(key, s) != nil
}

// stir has wake look at the queues that overlap key, where a party has gone.
func (m *Machine) stir(key string) {
	switch {
	case len(m.queues) == 0:
	case IsPrefix(key):
		m.stirred = append(m.stirred, key) // many may go at once, and much be beneath
	default:
		m.stirOverlapping(key)
	}
}

func (m *Machine) stirOverlapping(key string) {
	if m.queued.mayOverlap(key) {
		for other := range m.queued.overlapping(key, "") {
			if q := m.queues[other]; !q.stirred {
				q.stirred, m.dirty = true, append(m.dirty, q)
			}
		}
	}
}

func (m *Machine) stirPrefixes() {
	slices.Sort(m.stirred)
	for _, key := range slices.Compact(m.stirred) {
		m.stirOverlapping(key)
	}
	m.stirred = nil
}

// untangle looks for a deadlock through w, which has just joined its queues. A
// waiting prefix reserves keys that nobody holds, as a batch does, so where only
// that closes a cycle, waiters pass it. It returns those, and a cycle that remains.
func (m *Machine) untangle(w *waiter) (cycle *search, passers []*waiter) {
	triedBatches := false
	for range maxDetours {
		if cycle = m.findCycle(w.session); cycle == nil {
			return nil, passers
		}
		steps := cycle.steps()
		if first := steps[0]; first.relation == after {
			w.passes = true
		} else if first.relation == behind && m.entangled(first.key) {
			p := w.placeIn(m.queues[first.key])
			p.leave()
			p.join(true)
		} else if i := slices.IndexFunc(steps, func(s step) bool { return s.relation == after }); i >= 0 {
			passers = append(passers, cycle.letPass(steps[i].to.wait)...)
		} else if triedBatches || !w.passBatches() {
			return cycle, passers
		} else {
			triedBatches = true
		}
	}
	return m.findCycle(w.session), passers
}

// letPass frees all whom the search has reached from waiting for ahead, which is in the cycle.
func (f *search) letPass(ahead *waiter) (passers []*waiter) {
	for _, s := range f.frontier {
		if w := s.wait; !w.passes && w.yieldsTo(ahead) {
			w.passes, passers = true, append(passers, w)
		}
	}
	return passers
}

// yieldsTo takes a step for each place, since a prefix is asked for alone.
func (w *waiter) yieldsTo(ahead *waiter) bool {
	anyBeneath := func(inner, outer *waiter) bool {
		prefix := outer.keys[0]
		return IsPrefix(prefix) && slices.ContainsFunc(inner.places, func(p *place) bool { return p.queue.key != prefix && isBeneath(p.queue.key, prefix) })
	}
	return ahead.arrival < w.arrival && max(w.mode, ahead.mode) == Exclusive && (anyBeneath(w, ahead) || anyBeneath(ahead, w))
}

// renumberArrivals gives the waiters of version 1, whose snapshots do not keep their
// order of arrival, the one that a snapshot would.
func (m *Machine) renumberArrivals() {
	for _, s := range inOrder(m.sessions) {
		if w := s.wait; w != nil {
			m.waiters.MoveToBack(w.listed)
			m.arrived++
			w.arrival = m.arrived
			for _, p := range w.places {
				p.queue.arrivals[w.mode].MoveToBack(p.inArrivals)
			}
		}
	}
}
