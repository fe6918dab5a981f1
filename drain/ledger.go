package drain

import (
	"container/list"
	"slices"
	"sync"
	"time"
)

// maxLost bounds how many pieces of lost work a Ledger names. The rest are
// counted.
const maxLost = 10_000

// Work is one thing that a stop would lose.
type Work struct {
	// Kind is a singular noun that takes an s: "request", "transaction".
	Kind string `json:"kind"`
	// ID tells an administrator which one. It reaches the log, so it must hold
	// no secret.
	ID string `json:"id"`
	// Place is the address of the gate that it came through, if any.
	Place string `json:"place,omitempty"`
	// Count is set when this stands for several pieces that have no names.
	Count int `json:"count,omitempty"`
}

// Condense names the first few of work, and counts the rest by kind.
func Condense(work []Work, few int) []Work {
	condensed := slices.Clone(work[:min(len(work), few)])
	for _, w := range work[len(condensed):] {
		i := slices.IndexFunc(condensed[few:], func(rest Work) bool { return rest.Kind == w.Kind })
		if i < 0 {
			i, condensed = len(condensed)-few, append(condensed, Work{Kind: w.Kind, ID: "and more"})
		}
		condensed[few+i].Count += max(w.Count, 1)
	}
	return condensed
}

// A Ledger admits work and knows which of it is still under way. Admitting and
// refusing share one lock, so nothing slips in behind a wait. The zero Ledger
// is empty and admits.
type Ledger struct {
	// Observe, unless nil, hears of each Finish and Lose that no Settle has come
	// before, in a drain or not. It is set before the first use, must be quick and
	// must not call the Ledger.
	Observe func(Ending)

	mu        sync.Mutex
	refusing  bool
	pending   list.List     // of *Ticket, oldest first
	abandoned list.List     // of those that are still under way
	emptied   chan struct{} // closed when pending next becomes empty

	// Outcomes matter only during a drain.
	recording bool
	finished  int
	cancelled int
	lost      []Work
}

// An Ending is how one piece of work ended.
type Ending struct {
	Work
	Admitted time.Time
	Lost     bool
	// Recorded says that a drain's report counts it, as finished or as lost.
	Recorded bool
}

// A Ticket stands for admitted work until the first of Finish, Lose, Cancel and Drop.
// Later calls do nothing.
type Ticket struct {
	ledger *Ledger
	entry  *list.Element // nil once ended
	work   Work
	since  time.Time
	// settled says that a drain has reported or waived it while it was under way.
	settled bool

	number    uint64
	abandoned bool
	interrupt *func() // a pointer keeps Ticket comparable
}

// Admit enters w, or returns nil if the ledger is refusing new work.
func (l *Ledger) Admit(w Work) *Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusing {
		return nil
	}
	return l.enter(w)
}

// Adopt enters w even if the ledger is refusing: it is for work that was
// admitted elsewhere, such as a request that has become a WebSocket.
func (l *Ledger) Adopt(w Work) *Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.enter(w)
}

func (l *Ledger) enter(w Work) *Ticket {
	t := &Ticket{ledger: l, work: w, since: time.Now(), number: lastNumber.Add(1)}
	t.entry = l.pending.PushBack(t)
	return t
}

// Refuse makes Admit turn work away until the ledger's hook is resumed.
func (l *Ledger) Refuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusing = true
}

// Len is how much work is under way.
func (l *Ledger) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pending.Len()
}

// Number is that of its Item.
func (t *Ticket) Number() uint64 { return t.number }

// Rename gives the work a better ID than it was admitted with.
func (t *Ticket) Rename(id string) {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.work.ID = id
}

// Finish records that the work ran to its end.
func (t *Ticket) Finish() { t.end(finished) }

// Lose records that the work was cut short, as when the app dies under it.
func (t *Ticket) Lose() { t.end(lost) }

// Cancel forgets work that nobody wants any more, and whose end cannot be seen. The
// report has a note of it.
func (t *Ticket) Cancel() { t.end(cancelled) }

// Drop forgets work that never began, or that another ledger now tracks.
func (t *Ticket) Drop() { t.end(dropped) }

type ticketEnd int

const (
	finished ticketEnd = iota
	lost
	cancelled
	dropped
)

func (t *Ticket) end(how ticketEnd) {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.entry == nil {
		return
	}
	if l.remove(t); t.abandoned {
		return
	}
	switch {
	case l.recording && how == finished:
		l.finished++
	case l.recording && how == lost:
		l.lose(t.work)
	case l.recording && how == cancelled:
		l.cancelled++
	}
	if l.Observe != nil && (how == finished || how == lost) && !t.settled {
		l.Observe(Ending{Work: t.work, Admitted: t.since, Lost: how == lost, Recorded: l.recording})
	}
}

func (l *Ledger) remove(t *Ticket) {
	l.pending.Remove(t.entry) // each list ignores the other's
	l.abandoned.Remove(t.entry)
	t.entry = nil
	if l.pending.Len() == 0 && l.emptied != nil {
		close(l.emptied)
		l.emptied = nil
	}
}

func (l *Ledger) lose(w Work) {
	switch {
	case len(l.lost) < maxLost:
		l.lost = append(l.lost, w)
	case len(l.lost) == maxLost:
		l.lost = append(l.lost, Work{Kind: w.Kind, ID: "and more", Count: 1})
	default:
		l.lost[maxLost].Count++
	}
}
