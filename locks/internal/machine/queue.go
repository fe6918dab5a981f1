package machine

import (
	"container/list"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A waiter is a request that has a place in the queue of every key that it lacks.
type waiter struct {
	request
	session *session
	places  []*place
	wanted  map[string]*place // for a batch, every key; nil where it has no need to queue
	listed  *list.Element     // among the machine's waiters
	stuck   int               // the place that held it up last, where the next look starts
	arrival uint64            // orders it among those in overlapping queues
	passes  bool              // it does not wait for those, since that would be a deadlock
}

// A queue is the waiters of one key, who are served strictly from the front.
type queue struct {
	key         string
	places      list.List
	batches     list.List                // those of places whose waiters are in other queues too
	exclusives  list.List                // those of places that want the key alone
	arrivals    [Exclusive + 1]list.List // places again, by mode and in the order of arrival
	front, back int                      // the lowest and the highest rank given
	stirred     bool                     // stir has put it among the dirty ones
}

type place struct {
	*waiter
	queue                                        *queue
	rank                                         int
	inQueue, inBatches, inExclusives, inArrivals *list.Element
	obstacle                                     string // the overlapping key that held it up last
}

func (q *queue) first() *place { return q.places.Front().Value.(*place) }

// all yields the places from the front.
func (q *queue) all(yield func(*place) bool) {
	for e := q.places.Front(); e != nil && yield(e.Value.(*place)); {
		e = e.Next()
	}
}

// wants reports whether key is part of the request. w may be nil.
func (w *waiter) wants(key string) bool {
	if w == nil {
		return false
	}
	_, found := w.wanted[key]
	return found || w.keys[0] == key
}

// placeIn is nil if w is not in q.
func (w *waiter) placeIn(q *queue) *place {
	if w.places[0].queue == q {
		return w.places[0]
	}
	return w.wanted[q.key]
}

// await queues a request that cannot be granted now, unless that is a deadlock.
func (m *Machine) await(s *session, r request) Result {
	w := m.enqueue(s, r)
	cycle, passers := m.untangle(w)
	switch {
	case cycle != nil:
		m.turnAway(w, passers)
		return failure(wire.Deadlock, "deadlock: %s", cycle.describe())
	case m.grantable(w):
		m.turnAway(w, passers)
		return m.grant(s, r)
	}
	for _, passer := range passers {
		m.dirty = append(m.dirty, passer.places[0].queue)
	}
	s.count(r.label.table, 0, 1)
	return Result{Waiting: true}
}

// wouldPass reports whether await would grant the request at once.
func (m *Machine) wouldPass(s *session, r request) bool {
	w := m.enqueue(s, r)
	cycle, passers := m.untangle(w)
	defer m.turnAway(w, passers)
	return cycle == nil && m.grantable(w)
}

func (m *Machine) enqueue(s *session, r request) *waiter {
	w := m.newWaiter(s, r)
	for _, p := range w.places {
		p.join(m.goesFirst(p.queue.key, s))
	}
	return w
}

// turnAway undoes enqueue and untangle.
func (m *Machine) turnAway(w *waiter, passers []*waiter) {
	m.dequeue(w)
	for _, passer := range passers {
		passer.passes = false
	}
}

// newWaiter makes s wait for r. Its places have yet to join their queues.
func (m *Machine) newWaiter(s *session, r request) *waiter {
	m.arrived++
	w := &waiter{request: r, session: s, arrival: m.arrived}
	if len(r.keys) > 1 {
		w.wanted = make(map[string]*place, len(r.keys))
	}
	for _, key := range r.keys {
		var p *place
		if h := m.holds.find(key, s); h == nil || h.mode < r.mode {
			if m.queues[key] == nil {
				m.queues[key] = &queue{key: key}
				m.queued.add(key)
			}
			p = &place{waiter: w, queue: m.queues[key]}
			p.inArrivals = p.queue.arrivals[r.mode].PushBack(p)
			w.places = append(w.places, p)
		}
		if w.wanted != nil {
			w.wanted[key] = p
		}
	}
	m.awaited += len(w.places)
	s.wait, w.listed = w, m.waiters.PushBack(w)
	return w
}

// passBatches moves w to the front of each queue that a batch leads. A batch
// reserves keys that nobody holds, and would otherwise deadlock sessions that
// take those keys one by one in a fixed order.
func (w *waiter) passBatches() (moved bool) {
	for _, p := range w.places {
		if first := p.queue.first(); first != p && first.inBatches != nil {
			p.leave()
			p.join(true)
			moved = true
		}
	}
	return moved
}

func (p *place) join(atFront bool) {
	q, push := p.queue, (*list.List).PushBack
	if atFront {
		q.front--
		p.rank, push = q.front, (*list.List).PushFront
	} else {
		q.back++
		p.rank = q.back
	}
	p.inQueue = push(&q.places, p)
	if len(p.places) > 1 {
		p.inBatches = push(&q.batches, p)
	}
	if p.mode == Exclusive {
		p.inExclusives = push(&q.exclusives, p)
	}
}

func (p *place) leave() {
	p.queue.places.Remove(p.inQueue)
	if p.inBatches != nil {
		p.queue.batches.Remove(p.inBatches)
	}
	if p.inExclusives != nil {
		p.queue.exclusives.Remove(p.inExclusives)
	}
}

func (m *Machine) dequeue(w *waiter) {
	for _, p := range w.places {
		p.queue.arrivals[w.mode].Remove(p.inArrivals)
		if p.leave(); p.queue.places.Len() == 0 {
			delete(m.queues, p.queue.key)
			m.queued.remove(p.queue.key)
		} else {
			m.dirty = append(m.dirty, p.queue)
		}
	}
	m.awaited -= len(w.places)
	m.waiters.Remove(w.listed)
	w.session.wait = nil
}

// withdraw is dequeue for a waiter that others may have lined up behind, and that is not granted.
func (m *Machine) withdraw(w *waiter) {
	m.dequeue(w)
	for _, p := range w.places {
		m.stir(p.queue.key)
	}
}

func (m *Machine) grantable(w *waiter) bool {
	for range w.places {
		if m.holdsUp(w.places[w.stuck]) {
			return false
		}
		w.stuck = (w.stuck + 1) % len(w.places)
	}
	return true
}

func (m *Machine) holdsUp(p *place) bool {
	return p.queue.first() != p || m.holds.excludes(p.queue.key, p.session, p.mode) || m.overlapHoldsUp(p)
}

// wake grants all that the command has made grantable. Each grant marks its
// queues dirty again, for those behind it.
func (m *Machine) wake() {
	m.stirPrefixes()
	for i := 0; i < len(m.dirty); i++ {
		q := m.dirty[i]
		if q.stirred = false; q.places.Len() > 0 && m.grantable(q.first().waiter) {
			w := q.first().waiter
			m.dequeue(w)
			m.answer(w, m.grant(w.session, w.request))
		}
	}
	clear(m.dirty)
	m.dirty = m.dirty[:0]
}

func (m *Machine) answer(w *waiter, result Result) {
	m.tell(w.session.run, Event{Kind: WaitEnded, Ref: w.number, Result: result})
}

func (m *Machine) failWait(s *session, err error) {
	w := s.wait
	m.withdraw(w)
	m.answer(w, Result{Err: err})
}

func (m *Machine) cancel(s *session, c *Command) {
	w := s.wait
	if w == nil || c.Ref != 0 && c.Ref != w.number || len(c.Keys) > 0 && !slices.ContainsFunc(c.Keys, w.wants) {
		return
	}
	p := w.places[slices.IndexFunc(w.places, m.holdsUp)]
	m.failWait(s, wire.Errorf(wire.Timeout, "%s: %s", c.Reason, m.obstacle(p.queue.key, s, w.mode)))
}
