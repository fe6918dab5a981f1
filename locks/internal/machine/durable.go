package machine

import (
	"fmt"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// TxRecord is an in-doubt or heuristic transaction with all that it holds.
type TxRecord struct {
	TxInfo
	Locks    []Prior `json:"locks,omitempty"`
	Prefixes []Prior `json:"prefixes,omitempty"` // without their marks, which JSON cannot hold
	Claims   []Claim `json:"claims,omitempty"`
}

func (r *TxRecord) addLock(p Prior) {
	if prefix, ok := CutPrefixKey(p.Key); ok {
		p.Key = prefix
		r.Prefixes = append(r.Prefixes, p)
	} else {
		r.Locks = append(r.Locks, p)
	}
}

func (r *TxRecord) allLocks() []Prior {
	locks := slices.Clip(r.Locks)
	for _, p := range r.Prefixes {
		p.Key = PrefixKey(p.Key)
		locks = append(locks, p)
	}
	return locks
}

// Change is what one command does to the part of the state that must outlive
// the supervisor. It has one of Tx, Entry and Restored.
type Change struct {
	Tx       *TxRecord
	Entry    *Entry
	Delete   bool
	Restored *Stored
}

// Plan returns the durable change that applying c next would make, or nil, and
// changes nothing. It serves a log that stores state instead of commands.
func (m *Machine) Plan(c *Command) *Change {
	if m.Understands(c) != nil {
		return nil
	}
	switch c.Op {
	case OpPut, OpPatch, OpDelete, OpExpireEntry:
		if e, err := m.nextEntry(c); err == nil {
			return &Change{Entry: &e, Delete: c.deletes()}
		}
	case OpPrepare, OpCommit, OpRollback, OpHeuristic, OpForget:
		if t, err := m.findTx(c); err == nil {
			return m.planTx(t, c)
		}
	case OpRestore:
		return m.planRestore(c)
	}
	return nil
}

func (m *Machine) planTx(t *tx, c *Command) *Change {
	next, _ := m.nextState(t, c)
	switch {
	case next == t.State:
	case next.parked():
		record := &TxRecord{TxInfo: t.TxInfo, Claims: t.sortedClaims()}
		record.State, record.OnePhase = next, c.OnePhase
		if t.holder != nil {
			record.Locks = make([]Prior, 0, t.holder.scoped.len)
			for h := range t.holder.scoped.all {
				record.addLock(h.prior())
			}
		}
		return &Change{Tx: record}
	case t.State.parked():
		return &Change{Tx: &TxRecord{TxInfo: t.TxInfo}, Delete: true}
	}
	return nil
}

// Stored is the sum of all changes, and a token no lower than any ever given.
type Stored struct {
	Txs          []TxRecord
	Entries      []Entry
	VersionFloor uint64 // the highest version among the deleted entries
	Token        uint64
}

// Recover returns the machine that remains once every run has ended.
func Recover(stored Stored) (*Machine, error) {
	m := New()
	m.version = roster.LatestVersion // a single server has nobody to agree with
	m.token, m.versionFloor = stored.Token, stored.VersionFloor
	for _, e := range stored.Entries {
		m.entries.put(e)
	}
	for _, record := range stored.Txs {
		if !record.State.parked() {
			return nil, fmt.Errorf("transaction %q is stored as %q", record.ID, record.State)
		}
		if err := m.restoreTx(txImage{TxRecord: record}); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// LastToken is no lower than any token that was given.
func (m *Machine) LastToken() uint64 { return m.token }
