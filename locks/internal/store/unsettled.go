package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// doubtDelay is how long an in-doubt transaction is taken for an ordinary commit
// in progress.
const doubtDelay = 3 * time.Second

// Transaction is explained by package locks.
type Transaction struct {
	ID      string        `json:"id"`
	State   string        `json:"state"`
	Member  string        `json:"member"`
	Session string        `json:"session"`
	Owner   string        `json:"owner"`
	Age     wire.Duration `json:"age"`

	OnePhase wire.OnePhase `json:"one_phase,omitzero"`
}

func describe(t machine.TxInfo) Transaction {
	owner := cmp.Or(t.Name, t.Session) + "@" + t.Member
	return Transaction{t.ID, string(t.State), t.Member, t.Session, owner, age(t.Began), t.OnePhase}
}

// describeAll puts the oldest first.
func describeAll(infos []machine.TxInfo) []Transaction {
	machine.SortTxs(infos)
	txs := make([]Transaction, len(infos))
	for i, t := range infos {
		txs[i] = describe(t)
	}
	return txs
}

func age(since int64) wire.Duration {
	return wire.Duration(time.Duration(max(0, time.Now().UnixMilli()-since)) * time.Millisecond)
}

// Unsettled is explained by package locks.
func (s Scoped) Unsettled() ([]Transaction, <-chan struct{}) {
	s.mu.Lock()
	infos, changed := slices.DeleteFunc(s.machine.Unsettled(), s.isAnothers), s.sessions.txsChanged.Next()
	s.mu.Unlock()
	return describeAll(infos), changed
}

// Committing is explained by package locks.
func (s Scoped) Committing() ([]Transaction, <-chan struct{}) {
	s.mu.Lock()
	infos, changed := slices.DeleteFunc(s.machine.Unsettled(), func(info machine.TxInfo) bool {
		t := s.sessions.txs[info.ID]
		return t == nil || t.session != s.sessions.byID[info.Session] || s.isAnothers(info)
	}), s.sessions.txsChanged.Next()
	s.mu.Unlock()
	return describeAll(infos), changed
}

func (d *doubtTimers) changed(id string) {
	stop(d.timers[id])
	delete(d.timers, id)
	delete(d.settler.marks, id)
	if t := d.sessions.txs[id]; t != nil && t.committing {
		d.sessions.dropTx(id, machine.Parked)
	}
	d.sessions.txsChanged.Fire()
}

// doubtTimers tell an in-doubt transaction from a commit in progress, and log it.
type doubtTimers struct {
	*proposer
	sessions *sessionTable
	timers   map[string]*time.Timer // of those that are yet to be logged
	settler  *settler
}

// report logs a transaction that has just become unsettled.
func (d *doubtTimers) report(t machine.TxInfo, reason string) {
	if t.State != machine.InDoubt {
		d.later(func() { d.warn("transaction is "+string(t.State), t, reason) })
		return
	}
	if own := d.sessions.byID[t.Session]; own != nil && !own.unawaited {
		own.txs++
		d.sessions.txs[t.ID] = &activeTx{session: own, committing: true}
	}
	var timer *time.Timer
	timer = time.AfterFunc(doubtDelay, func() {
		d.update(func() {
			if d.timers[t.ID] == timer {
				d.later(func() { d.warn("transaction is in-doubt", t, "") })
				d.changed(t.ID)
				d.settler.add(t)
			}
		})
	})
	d.timers[t.ID] = timer
}

// reportRestored logs what the present machine knows and old did not.
func (d *doubtTimers) reportRestored(old *machine.Machine) {
	gone := map[machine.TxInfo]bool{}
	for _, t := range old.Unsettled() {
		gone[t] = true
	}
	var found []machine.TxInfo
	for _, t := range d.machine.Unsettled() {
		if !gone[t] {
			d.changed(t.ID)
			found = append(found, t)
		}
		delete(gone, t)
	}
	d.later(func() {
		machine.SortTxs(found)
		for _, t := range found {
			d.warn("transaction was left "+string(t.State), t, "")
		}
	})
	for t := range gone {
		d.changed(t.ID)
	}
	for _, t := range found {
		d.settler.add(t)
	}
}

func (d *doubtTimers) warn(message string, info machine.TxInfo, reason string) {
	t := describe(info)
	attrs := []any{"id", t.ID, "age", time.Duration(t.Age), "owner", t.Owner}
	if reason != "" {
		attrs = append(attrs, "reason", reason)
	}
	d.config.Log.Warn(message, attrs...)
}
