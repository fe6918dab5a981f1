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
}

func describe(t machine.TxInfo) Transaction {
	owner := cmp.Or(t.Name, t.Session) + "@" + t.Member
	return Transaction{t.ID, string(t.State), t.Member, t.Session, owner, age(t.Began)}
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
func (s *Store) Unsettled() ([]Transaction, <-chan struct{}) {
	s.mu.Lock()
	infos, changed := s.machine.Unsettled(), s.changed
	s.mu.Unlock()
	return describeAll(infos), changed
}

// Committing is explained by package locks.
func (s *Store) Committing() ([]Transaction, <-chan struct{}) {
	s.mu.Lock()
	infos, changed := slices.DeleteFunc(s.machine.Unsettled(), func(info machine.TxInfo) bool {
		t := s.txs[info.ID]
		return t == nil || t.session != s.sessions[info.Session]
	}), s.changed
	s.mu.Unlock()
	return describeAll(infos), changed
}

func (s *Store) unsettledChanged(id string) {
	stop(s.doubts[id])
	delete(s.doubts, id)
	if t := s.txs[id]; t != nil && t.committing {
		s.dropTx(id, machine.Parked)
	}
	s.signalChange()
}

func (s *Store) signalChange() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// report logs a transaction that has just become unsettled.
func (s *Store) report(t machine.TxInfo, reason string) {
	if t.State != machine.InDoubt {
		s.later(func() { s.warn("transaction is "+string(t.State), t, reason) })
		return
	}
	if own := s.sessions[t.Session]; own != nil {
		own.txs++
		s.txs[t.ID] = &activeTx{session: own, committing: true}
	}
	var timer *time.Timer
	timer = time.AfterFunc(doubtDelay, func() {
		s.update(func() {
			if s.doubts[t.ID] == timer {
				s.later(func() { s.warn("transaction is in-doubt", t, "") })
				s.unsettledChanged(t.ID)
			}
		})
	})
	s.doubts[t.ID] = timer
}

// reportRestored logs what the present machine knows and old did not.
func (s *Store) reportRestored(old *machine.Machine) {
	gone := map[machine.TxInfo]bool{}
	for _, t := range old.Unsettled() {
		gone[t] = true
	}
	var found []machine.TxInfo
	for _, t := range s.machine.Unsettled() {
		if !gone[t] {
			s.unsettledChanged(t.ID)
			found = append(found, t)
		}
		delete(gone, t)
	}
	s.later(func() {
		machine.SortTxs(found)
		for _, t := range found {
			s.warn("transaction was left "+string(t.State), t, "")
		}
	})
	for t := range gone {
		s.unsettledChanged(t.ID)
	}
}

func (s *Store) warn(message string, info machine.TxInfo, reason string) {
	t := describe(info)
	attrs := []any{"id", t.ID, "age", time.Duration(t.Age), "owner", t.Owner}
	if reason != "" {
		attrs = append(attrs, "reason", reason)
	}
	s.config.Log.Warn(message, attrs...)
}
