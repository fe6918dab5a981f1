package drain

import (
	"container/list"
	"sync/atomic"
	"time"
)

// lastNumber is shared, so that a number names one ticket among all ledgers.
var lastNumber atomic.Uint64

// An Item is work under way.
type Item struct {
	Work
	// Number rises with each admission, and is never given twice.
	Number   uint64
	Admitted time.Time
	// Abandoned says that nothing waits for it any more.
	Abandoned bool
}

// Items lists the work under way.
func (l *Ledger) Items() (items []Item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, tickets := range []*list.List{&l.abandoned, &l.pending} {
		for e := tickets.Front(); e != nil; e = e.Next() {
			t := e.Value.(*Ticket)
			items = append(items, Item{t.work, t.number, t.since, t.abandoned})
		}
	}
	return items
}

// Abandon stops waiting for one piece of work, and interrupts it if that can be done. The
// present drain reports it as lost, and so does each later one that finds it still under way.
func (l *Ledger) Abandon(number uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.pending.Front(); e != nil; e = e.Next() {
		t := e.Value.(*Ticket)
		if t.number != number {
			continue
		}
		l.remove(t)
		if t.entry, t.abandoned = l.abandoned.PushBack(t), true; l.recording {
			l.lose(t.work)
		}
		if t.interrupt != nil {
			(*t.interrupt)()
		}
		return
	}
}

// OnAbandon says how to end the work early. interrupt must be quick and must not call the Ledger.
func (t *Ticket) OnAbandon(interrupt func()) {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	if t.interrupt = &interrupt; t.abandoned && t.entry != nil {
		interrupt()
	}
}
