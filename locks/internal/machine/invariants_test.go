package machine

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// blockers is the plain definition of whom a waiter waits for, without the
// search's shortcuts: every holder that excludes it and everyone ahead of it.
func blockers(m *Machine, s *session) (found []*session) {
	if s.wait == nil {
		return nil
	}
	for _, p := range s.wait.places {
		for h := range m.holds.of(p.queue.key) {
			if h.session != s && (h.mode == Exclusive || p.mode == Exclusive) {
				found = append(found, h.session)
			}
		}
		for ahead := range p.queue.all {
			if ahead == p {
				break
			}
			found = append(found, ahead.session)
		}
		found = append(found, overlapBlockers(m, p)...)
	}
	return found
}

func inCycle(m *Machine, start *session) bool {
	reached := blockers(m, start)
	for i := 0; i < len(reached); i++ {
		for _, next := range blockers(m, reached[i]) {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.Contains(reached, start)
}

func checkHolds(m *Machine) error {
	for id, s := range m.unaware {
		if s.expiredTx != id || s.tx != nil || m.sessions[s.id] != s {
			return fmt.Errorf("%s is wrongly kept from acquiring by transaction %q", s, id)
		}
	}
	count, shares := 0, 0
	for key := range m.keysInUse {
		holds := m.holds.sorted(key)
		count, shares = count+len(holds), shares+m.holds.sharers(key)
		for i, h := range holds {
			switch {
			case h.mode == None, h.mode == Exclusive && len(holds) > 1:
				return fmt.Errorf("%q is held in mode %s among %d holders", key, h.mode, len(holds))
			case h.token == 0 || h.token > m.token || i > 0 && h.token == holds[i-1].token:
				return fmt.Errorf("%q has the bad token %d", key, h.token)
			case h.session.standIn() && m.txs[h.session.tx.ID] != h.session.tx, !h.session.standIn() && m.sessions[h.session.id] != h.session:
				return fmt.Errorf("%q is held by %s, which has ended", key, h.session)
			case m.withToken(key, h.token) != h || len(holds) > 1 && h.span > 0:
				return fmt.Errorf("%q is not found by its token %d alone", key, h.token)
			case h.is(scoped) && (h.session.tx == nil || h.after > h.mode):
				return fmt.Errorf("%q is wrongly scoped", key)
			case !slices.Contains(slices.Collect(h.list().all), h):
				return fmt.Errorf("%s does not know of %q", h.session, key)
			}
		}
	}
	if count != m.holds.len || shares != len(m.holds.byToken) {
		return fmt.Errorf("%d holds are counted as %d, and %d shares as %d", count, m.holds.len, shares, len(m.holds.byToken))
	}
	return nil
}

func checkWaits(m *Machine) error {
	places, lost := 0, 0
	for _, s := range m.sessions {
		lost += len(s.lost)
		for key := range s.lost {
			if m.holds.find(key, s) != nil {
				return fmt.Errorf("%s has both lost and holds %q", s, key)
			}
		}
		if s.wait == nil {
			continue
		}
		places += len(s.wait.places)
		if len(blockers(m, s)) == 0 {
			return fmt.Errorf("%s waits for nobody", s)
		}
		if inCycle(m, s) {
			return fmt.Errorf("%s is deadlocked", s)
		}
	}
	queued := 0
	for _, q := range m.queues {
		queued += q.places.Len()
	}
	if places != m.awaited || places != queued || lost != m.lost {
		return fmt.Errorf("%d places, %d counted, %d queued; %d losses, %d counted", places, m.awaited, queued, lost, m.lost)
	}
	return nil
}

func checkIndex(m *Machine) error {
	for key, c := range m.byKey {
		if key != (name{c.Index, c.Key}) || m.byRecord[name{c.Index, c.Record}] != c || m.txs[c.tx.ID] != c.tx || c.tx.State == Expired {
			return fmt.Errorf("claim %v is out of place", c.Claim)
		}
	}
	if len(m.byKey) != len(m.byRecord) {
		return fmt.Errorf("%d keys have %d records", len(m.byKey), len(m.byRecord))
	}
	return nil
}

func checkGroups(m *Machine) error {
	for id, r := range m.runs {
		if r.live && (r.ended() || m.liveRun(r.profile.Group) != r || m.keepers[r.profile.Group] != nil || m.Idle(id)) {
			return fmt.Errorf("run %d is wrongly live", id)
		}
	}
	for _, s := range m.sessions {
		switch orphan := s.run.id == 0; {
		case s.run.sessions[s.id] != s, orphan && m.keepers[s.group] != s.run, !orphan && s.group != "" && !s.run.live:
			return fmt.Errorf("%s has the wrong owner", s)
		case orphan && (s.tx != nil || s.wait != nil || !m.hasSuccessor(s.group)):
			return fmt.Errorf("the orphan %s is busy, or waits for nobody", s)
		}
	}
	return nil
}

// checkAdoptions wants no token from before an adoption to be good after it.
func checkAdoptions(m *Machine, events []Event, before uint64) error {
	for _, e := range events {
		for key := range m.keysInUse {
			for h := range m.holds.of(key) {
				if e.Kind == SessionAdopted && h.session.id == e.Session && h.token-uint64(h.span) <= before {
					return fmt.Errorf("%s kept its token for %q", h.session, key)
				}
			}
		}
	}
	return nil
}

func checkRuns(m *Machine) error {
	sessions, ended := 0, 0
	for _, keeper := range m.keepers {
		sessions += len(keeper.sessions)
	}
	for id, r := range m.runs {
		if sessions += len(r.sessions); r.ended() {
			ended++
		}
		switch {
		case r.ended() != slices.Contains(m.gone, id), r.ended() && len(r.sessions) > 0:
			return fmt.Errorf("run %d is %s, with %d sessions", id, r.state, len(r.sessions))
		case (r.joined != "") != (m.members[r.member] == r):
			return fmt.Errorf("run %d is wrong about being the member %q", id, r.member)
		}
	}
	for name, r := range m.members {
		if m.runs[r.id] != r {
			return fmt.Errorf("the run of member %q is forgotten", name)
		}
	}
	if sessions != len(m.sessions) || ended != len(m.gone) || ended > maxGone {
		return fmt.Errorf("runs have %d of %d sessions; %d have ended, and %d are listed so", sessions, len(m.sessions), ended, len(m.gone))
	}
	return nil
}

// checkParked also wants no run to pass for idle while a lock may come back to it.
func checkParked(m *Machine) error {
	parked := map[string]int{}
	for _, t := range m.unsettled {
		if t.State.parked() {
			parked[t.Session]++
		}
	}
	if !maps.EqualFunc(parked, m.parkedBy, func(n int, txs txSet) bool { return n == len(txs) }) {
		return fmt.Errorf("the parked transactions are %v, and counted as %v", parked, m.parkedBy)
	}
	for _, s := range m.sessions {
		if s.parked != parked[s.id] || s.parked > 0 && s.run.id != 0 && m.Idle(s.run.id) {
			return fmt.Errorf("%s counts %d of its %d parked transactions, or is idle", s, s.parked, parked[s.id])
		}
	}
	return nil
}

func (m *Machine) keysInUse(yield func(string) bool) {
	keys := slices.AppendSeq(keysOf(m.queues), maps.Keys(m.holds.shared))
	for _, h := range m.holds.sole.slots {
		if h != nil {
			keys = append(keys, h.key)
		}
	}
	slices.Sort(keys)
	slices.Values(slices.Compact(keys))(yield)
}

// checkListing compares a list made from a view with what the table says of each key.
func checkListing(m *Machine) error {
	const limit = 2
	keys := slices.Collect(m.keysInUse)
	for n, list := range map[int]*LockList{len(keys): m.LockView(nil).List("", "", 0), min(limit, len(keys)): m.LockView(nil).List("", "", limit)} {
		if list.Len() != n || list.Total != len(keys) {
			return fmt.Errorf("%d of %d keys are listed, not %d of %d", list.Len(), list.Total, n, len(keys))
		}
		for i, key := range keys[:n] {
			if got, want := list.Lock(i), m.Lock(key); !reflect.DeepEqual(got, want) {
				return fmt.Errorf("%+v is listed as %+v", want, got)
			}
		}
	}
	return nil
}
