// Package work counts what a stop could lose.
package work

import (
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// Ledgers are all of one app's.
type Ledgers struct {
	// Sessions are long-lived: a gate's connections, sticky users and the API's
	// interactive sessions.
	Requests, Sessions, Transactions drain.Ledger
	// StickyRequests are of sticky users. Passed ones are never refused.
	StickyRequests, Passed drain.Ledger

	Jobs       Jobs
	Casualties Casualties
	// SeenByAPI is set once the app has reported work of its own.
	SeenByAPI atomic.Bool
}

// New returns empty ledgers that admit.
func New() *Ledgers {
	l := &Ledgers{Jobs: Jobs{running: map[string]*runningJob{}}}
	for _, ledger := range l.Counted() {
		ledger.Observe = l.Casualties.note
	}
	return l
}

// Counted are those whose work a report names.
func (l *Ledgers) Counted() []*drain.Ledger {
	return []*drain.Ledger{&l.Requests, &l.StickyRequests, &l.Sessions, &l.Transactions, &l.Jobs.Ledger}
}

// Admit is locks.Config.Admit: it enters a transaction or an interactive session.
func (l *Ledgers) Admit(kind, id string) (end func(locks.Outcome), ok bool) {
	ledger := &l.Sessions
	if kind == "transaction" {
		ledger = &l.Transactions
	}
	ticket := ledger.Admit(drain.Work{Kind: kind, ID: id})
	if ticket == nil {
		return nil, false
	}
	l.SeenByAPI.Store(true)
	return func(outcome locks.Outcome) {
		switch outcome {
		case locks.Finished:
			ticket.Finish()
		case locks.Lost:
			ticket.Lose()
		default:
			ticket.Drop()
		}
	}, true
}

// Fence refuses requests, and has the report count what fencing cuts short.
func (l *Ledgers) Fence() {
	l.Transactions.Record()
	l.Jobs.Record()
	l.Requests.Refuse()
}
