package machine

import (
	"cmp"
	"container/list"
	"fmt"
	"slices"
	"strings"
)

// maxNamedSteps bounds the message that describes a cycle.
const maxNamedSteps = 16

// A step is one session waiting for another.
type step struct {
	from, to *session
	key      string
	queued   bool // to is ahead in the queue, rather than a holder
}

// A search walks breadth first from a session that has just begun to wait. There
// was no cycle before, so any cycle passes through it. Those ahead in a queue who
// wait for that key alone lead only to its holders, and are skipped: a long queue
// costs nothing.
type search struct {
	*Machine
	start    *session
	reached  map[*session]step
	frontier []*session
	holders  map[*queue]bool          // queues whose holders are reached
	batches  map[*queue]*list.Element // the first batch of each queue that is not
}

// findCycle describes a cycle of waits through s, or returns "".
func (m *Machine) findCycle(s *session) string {
	if !m.isAwaited(s) {
		return ""
	}
	f := search{m, s, map[*session]step{}, []*session{s}, map[*queue]bool{}, map[*queue]*list.Element{}}
	for i := 0; i < len(f.frontier); i++ {
		for _, p := range f.frontier[i].wait.places {
			f.followHolders(p)
			f.followQueue(p)
			if _, closed := f.reached[s]; closed {
				return f.describe()
			}
		}
	}
	return ""
}

// isAwaited reports whether anyone may be waiting for s. Only a session that
// holds a wanted key is ever put ahead of others, so its holds tell.
func (m *Machine) isAwaited(s *session) bool {
	if len(m.queues) < s.plain.len+s.scoped.len {
		return true // finding out would cost more than the search is likely to
	}
	for h := range s.holds {
		if m.queues[h.key] != nil {
			return true
		}
	}
	return false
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
	var waiting []*hold
	for h := range f.holds.of(p.queue.key) {
		if h.session != p.session && h.session.wait != nil {
			waiting = append(waiting, h)
		}
	}
	slices.SortFunc(waiting, func(a, b *hold) int { return cmp.Compare(a.token, b.token) })
	for _, h := range waiting {
		f.reach(step{p.session, h.session, h.key, false})
	}
}

// waitsForHolders reports whether the key's holders exclude p or anyone ahead of it.
func (f *search) waitsForHolders(p *place) bool {
	if f.holds.excludes(p.queue.key, p.session, p.mode) {
		return true
	}
	for ahead := range p.queue.all {
		if ahead == p {
			break
		}
		if ahead.mode == Exclusive {
			return true
		}
	}
	return false
}

func (f *search) followQueue(p *place) {
	q := p.queue
	if own := f.start.wait.placeIn(q); own != nil && own.rank < p.rank {
		f.reach(step{p.session, f.start, q.key, true})
	}
	e, begun := f.batches[q]
	if !begun {
		e = q.batches.Front()
	}
	for ; e != nil && e.Value.(*place).rank < p.rank; e = e.Next() {
		f.reach(step{p.session, e.Value.(*place).session, q.key, true})
	}
	f.batches[q] = e
}

func (f *search) describe() string {
	steps := []step{f.reached[f.start]}
	for last := steps[0]; last.from != f.start; {
		last = f.reached[last.from]
		steps = append(steps, last)
	}
	slices.Reverse(steps)
	var text strings.Builder
	text.WriteString(f.start.String())
	for i, s := range steps {
		if i == maxNamedSteps {
			fmt.Fprintf(&text, ", and so on through %d more", len(steps)-i)
			break
		}
		verb, relation := ", which waits", "held by"
		if i == 0 {
			verb = " would wait"
		}
		if s.queued {
			relation = "behind"
		}
		fmt.Fprintf(&text, "%s for %q %s %s", verb, s.key, relation, s.to)
	}
	return text.String()
}
