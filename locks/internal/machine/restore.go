package machine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Restore is Read for a snapshot in memory.
func Restore(snapshot []byte) (*Machine, error) { return Read(bytes.NewReader(snapshot)) }

// Read returns the machine that gave the snapshot, which it reads to the end.
// An error of the reader's is wrapped.
func Read(snapshot io.Reader) (*Machine, error) {
	var im image
	if err := (&codec{source: snapshot}).read("snapshot", im.code); err != nil {
		return nil, err
	}
	m := New()
	if err := m.restore(&im); err != nil {
		return nil, fmt.Errorf("cannot read a snapshot: %w", err)
	}
	return m, nil
}

func (m *Machine) restore(im *image) error {
	m.version, m.opened, m.token, m.versionFloor = im.version, im.opened, im.token, im.versionFloor
	if err := m.restoreRuns(im); err != nil {
		return err
	}
	if m.entries, m.staged = im.entries, im.staged; m.staged != nil && m.runs[m.staged.by] == nil {
		return errors.New("a restore has no run")
	}
	for i, s := range im.sessions {
		if m.sessions[s.id] != nil || i > 0 && s.ordinal <= im.sessions[i-1].ordinal {
			return fmt.Errorf("session %q is out of order", s.id)
		}
		if err := m.restoreSession(s); err != nil {
			return err
		}
		im.sessions[i].locks = nil // so that they are not all in memory twice
	}
	for _, t := range im.txs {
		if err := m.restoreTx(t); err != nil {
			return err
		}
	}
	return m.restoreQueues(im)
}

func (m *Machine) restoreRuns(im *image) error {
	for _, saved := range im.runs {
		r := &run{runImage: saved, sessions: map[string]*session{}}
		m.runs[r.id] = r
		if r.joined == "" {
			continue
		}
		if err := json.Unmarshal([]byte(r.joined), &r.profile); err != nil {
			return fmt.Errorf("member %q: %w", r.member, err)
		}
		m.members[r.member] = r
	}
	m.gone = im.gone
	if slices.ContainsFunc(m.gone, func(id RunID) bool { return m.runs[id] == nil }) {
		return errors.New("an ended run is missing")
	}
	return nil
}

func (m *Machine) restoreSession(im sessionImage) error {
	r := m.runs[im.run]
	if im.run == 0 && im.group != "" {
		r = m.keeper(im.group)
	}
	if r == nil {
		return fmt.Errorf("session %q has no run", im.id)
	}
	s := &session{sessionRecord: im.sessionRecord, member: r.member, run: r}
	m.sessions[s.id], r.sessions[s.id] = s, s
	if s.expiredTx != "" {
		m.unaware[s.expiredTx] = s
	}
	for _, key := range im.lost {
		m.recordLoss(s, key)
	}
	for _, t := range im.tables {
		s.count(t.name, int(t.locks), int(t.waits))
	}
	return m.restoreHolds(s, im.locks, 0)
}

func (m *Machine) restoreTx(im txImage) error {
	if m.txs[im.ID] != nil {
		return fmt.Errorf("transaction %q comes twice", im.ID)
	}
	t := &tx{TxInfo: im.TxInfo, number: im.number, doomed: im.doomed}
	m.txs[t.ID] = t
	switch {
	case t.State == Expired:
		m.unsettled[t.ID], m.expired = t, append(m.expired, t)
		return nil
	case t.State.parked():
		m.unsettled[t.ID], t.holder = t, m.newStandIn(t)
	case t.State == Active && m.sessions[t.Session] != nil && m.sessions[t.Session].tx == nil:
		t.holder = m.sessions[t.Session]
		t.holder.tx = t
	default:
		return fmt.Errorf("transaction %q is %s and has no session", t.ID, t.State)
	}
	for _, c := range im.Claims {
		if m.byKey[name{c.Index, c.Key}] != nil || m.byRecord[name{c.Index, c.Record}] != nil {
			return fmt.Errorf("key %q of index %q is claimed twice", c.Key, c.Index)
		}
		m.addClaim(t, c)
	}
	return m.restoreHolds(t.holder, im.allLocks(), scoped)
}

func (m *Machine) restoreHolds(s *session, locks []Prior, flags holdFlags) error {
	for _, p := range locks {
		if p.Mode == None || p.Mode > Exclusive || p.flags&scoped > flags || m.holds.excludes(p.Key, s, p.Mode) || m.holds.find(p.Key, s) != nil {
			return fmt.Errorf("%s cannot hold lock %s", s, Quote(p.Key))
		}
		h := &hold{key: p.Key, session: s, token: p.Token, span: p.Span, mode: p.Mode, after: p.after, flags: p.flags | flags}
		h.setLabel(label{p.Pool, p.Table})
		m.holds.add(h)
		m.token = max(m.token, p.Token)
	}
	return nil
}

func (m *Machine) restoreQueues(im *image) error {
	mismatch := errors.New("its waiters and its queues differ")
	for _, w := range im.waits {
		s := m.sessions[w.session]
		if s == nil || s.wait != nil || len(m.newWaiter(s, w.request).places) == 0 {
			return mismatch
		}
		s.wait.passes = w.passes
	}
	joined := 0
	for _, saved := range im.queues {
		q := m.queues[saved.key]
		for _, id := range saved.sessions {
			s := m.sessions[id]
			if q == nil || s == nil || s.wait == nil || s.wait.placeIn(q) == nil || s.wait.placeIn(q).inQueue != nil {
				return mismatch
			}
			s.wait.placeIn(q).join(false)
			joined++
		}
	}
	if joined != m.awaited {
		return mismatch
	}
	return nil
}
