package machine

import (
	"cmp"
	"container/list"
	"fmt"
	"iter"
	"slices"
	"strings"
)

const (
	// maxNamedSteps bounds the message that describes a cycle.
	maxNamedSteps = 16
	// firstSteps is the budget of the first try in either direction.
	firstSteps = 16
)

// A step is one session waiting for another.
type step struct {
	from, to *session
	key      string
	relation relation
}

type relation string

const (
	heldBy relation = "held by"
	behind relation = "behind" // in the key's queue
	after  relation = "after"  // one who came earlier for a key that overlaps it
)

// A search walks breadth first from a session that has just begun to wait. There
// was no cycle before, so any cycle passes through it. Those ahead in a queue who
// wait for that key alone lead only to its holders, and are skipped: a long queue
// costs nothing.
type search struct {
	*Machine
	start    *session
	budget   int // below zero, it has given up
	reached  map[*session]step
	frontier []*session
	holders  map[*queue]bool          // queues whose holders are reached
	batches  map[*queue]*list.Element // the first batch of each queue that is not
	overlapSearch
}

// findCycle returns a search that has found a cycle of waits through s, or nil. It tries both
// directions on a growing budget, and so costs about what the shorter one does.
func (m *Machine) findCycle(s *session) *search {
	for budget := firstSteps; !m.rulesOutCycle(s, budget); budget *= 4 {
		if cycle, finished := m.searchFrom(s, budget); finished {
			return cycle
		}
	}
	return nil
}

func (m *Machine) searchFrom(s *session, budget int) (cycle *search, finished bool) {
	f := &search{m, s, budget, map[*session]step{}, []*session{s}, map[*queue]bool{}, map[*queue]*list.Element{}, overlapSearch{}}
	for i := 0; i < len(f.frontier); i++ {
		for _, p := range f.frontier[i].wait.places {
			if m.entangled(p.queue.key) {
				f.followEntangled(p)
			} else {
				f.followHolders(p)
				f.followQueue(p)
			}
			if !f.spend(1) {
				return nil, false
			}
			if _, closed := f.reached[s]; closed {
				return f, true
			}
		}
	}
	return nil, true
}

func (f *search) spend(steps int) bool {
	f.budget -= steps
	return f.budget >= 0
}

// rulesOutCycle walks backwards, to all who may be waiting for s. It reports
// whether it came to an end within the budget, and s was not among them.
func (m *Machine) rulesOutCycle(s *session, budget int) bool {
	reached, frontier := map[*session]bool{}, []*session{s}
	for i := 0; i < len(frontier); i++ {
		for next := range m.waitersFor(frontier[i]) {
			if budget--; budget < 0 || next == s {
				return false
			}
			if next != nil && !reached[next] {
				reached[next], frontier = true, append(frontier, next)
			}
		}
	}
	return true
}

// waitersFor yields the others in the queues of the keys that s holds, and the
// next in each queue that s is in. It yields nil for a step that finds nobody.
func (m *Machine) waitersFor(s *session) iter.Seq[*session] {
	return func(yield func(*session) bool) {
		for h := range s.holds {
			if !yield(nil) || !m.overlapWaiters(h.key, s, 0, yield) {
				return
			}
			if q := m.queues[h.key]; q != nil {
				for p := range q.all {
					if p.session != s && !yield(p.session) {
						return
					}
				}
			}
		}
		if s.wait == nil {
			return
		}
		for _, p := range s.wait.places {
			var next *session
			if e := p.inQueue.Next(); e != nil {
				next = e.Value.(*place).session
			}
			if !yield(next) || s.wait.arrival < m.arrived && !m.overlapWaiters(p.queue.key, s, s.wait.arrival, yield) {
				return
			}
		}
	}
}

func (f *search) reach(s step) {
	if _, known := f.reached[s.to]; !known {
		f.reached[s.to] = s
		f.frontier = append(f.frontier, s.to)
	}
}

func (f *search) followHolders(p *place) {
	if f.holders[p.queue] || !f.waitsForHolders(p) {
		return
	}
	// The start skips its own share, which those behind it must still find.
	f.holders[p.queue] = p.session != f.start
	f.reachHolders(p, p.queue.key)
}

func (f *search) reachHolders(p *place, key string) {
	waiting := f.waitingHolders(p, key)
	slices.SortFunc(waiting, func(a, b *hold) int { return cmp.Compare(a.token, b.token) })
	for _, h := range waiting {
		f.reach(step{p.session, h.session, p.queue.key, heldBy})
	}
}

// waitingHolders finds the other holders of key who wait themselves, by
// going through the sharers or through all waiters, whichever are fewer.
func (f *search) waitingHolders(p *place, key string) (waiting []*hold) {
	consider := func(h *hold) {
		if h != nil && h.session != p.session && h.session.wait != nil {
			waiting = append(waiting, h)
		}
	}
	switch sharers := f.holds.sharers(key); {
	case !f.spend(min(sharers, f.waiters.Len())):
	case sharers <= f.waiters.Len():
		for h := range f.holds.of(key) {
			consider(h)
		}
	default:
		for e := f.waiters.Front(); e != nil; e = e.Next() {
			consider(f.holds.find(key, e.Value.(*waiter).session))
		}
	}
	return waiting
}

// waitsForHolders reports whether the key's holders exclude p or anyone ahead of it.
func (f *search) waitsForHolders(p *place) bool {
	first := p.queue.exclusives.Front()
	return first != nil && first.Value.(*place).rank < p.rank || f.holds.excludes(p.queue.key, p.session, p.mode)
}

func (f *search) followQueue(p *place) {
	q := p.queue
	if own := f.start.wait.placeIn(q); own != nil && own.rank < p.rank {
		f.reach(step{p.session, f.start, q.key, behind})
	}
	e, begun := f.batches[q]
	if !begun {
		e = q.batches.Front()
	}
	for ; e != nil && e.Value.(*place).rank < p.rank && f.spend(1); e = e.Next() {
		f.reach(step{p.session, e.Value.(*place).session, q.key, behind})
	}
	f.batches[q] = e
}

// steps is the cycle, from the start.
func (f *search) steps() []step {
	steps := []step{f.reached[f.start]}
	for last := steps[0]; last.from != f.start; {
		last = f.reached[last.from]
		steps = append(steps, last)
	}
	slices.Reverse(steps)
	return steps
}

func (f *search) describe() string {
	steps := f.steps()
	var text strings.Builder
	text.WriteString(f.start.String())
	for i, s := range steps {
		if i == maxNamedSteps {
			fmt.Fprintf(&text, ", and so on through %d more", len(steps)-i)
			break
		}
		verb := ", which waits"
		if i == 0 {
			verb = " would wait"
		}
		fmt.Fprintf(&text, "%s for %s %s %s", verb, Quote(s.key), s.relation, s.to)
	}
	return text.String()
}
