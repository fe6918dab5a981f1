package store

import (
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// replica is the side of a Store that its log sees.
type replica struct{ *Store }

func (s replica) Deliver() { s.deliver() }

func (s replica) Applied() (machine.RunID, uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run, s.machine.Progress(s.run).Applied
}

func (s replica) View() *machine.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machine.View(&s.mu)
}

func (s replica) Apply(c *machine.Command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result, events := s.machine.Apply(c)
	if result.Ignored {
		return
	}
	// Events go first: whoever has the reply finds its consequences in place.
	for i := range events {
		if e := &events[i]; e.Run == s.run || e.Run == 0 {
			s.countForced(c, e)
			s.handle(c, e)
		}
	}
	if own := s.pending[c.Number]; own != nil && c.Run == s.run {
		s.applied(own, result)
	}
	switch c.Op {
	case machine.OpStartRun, machine.OpRenew:
		if s.lease != nil {
			s.lease.review(c.Run)
		} else {
			s.expiries.review()
		}
	case machine.OpEndRun, machine.OpExpireLease, machine.OpLeave, machine.OpJoin:
		s.reviewRuns(s.machine.Progress(s.run).Ended)
	}
}

func (s replica) handle(c *machine.Command, e *machine.Event) {
	if e.Run == s.run {
		s.told++
	}
	switch e.Kind {
	case machine.WaitEnded:
		s.countRefusal(e.Result.Err)
		s.endWait(e.Ref, e.Result)
	case machine.LockLost:
		s.sessions.tellLockLost(e)
	case machine.PoolLocked:
		s.pools.start(e)
	case machine.SessionEnded:
		s.sessions.dropSession(e.Session, e.Outcome)
	case machine.SessionAdopted:
		s.sessions.adopted(e)
	case machine.TxLeft:
		s.covered.reviewTx(e.Name)
		s.sessions.dropTx(e.Name, e.Outcome)
	case machine.TxUnsettled:
		s.doubts.changed(e.Tx.ID)
		s.doubts.report(*e.Tx, e.Reason)
	case machine.TxSettled:
		s.covered.reviewTx(e.Name)
		s.doubts.changed(e.Name)
	case machine.MembersChanged:
		s.noteMember(e.Name)
		s.expiries.review()
	case machine.ExpiryChanged:
		s.expiries.change(entryRef{e.Name, e.Keys[0]}, e.Expiry, s.lease == nil || s.lease.joined)
	case machine.Restored:
		s.expiries.timeRestored()
	case machine.MemberOutdated:
		s.logOutdated(e.Name)
	case machine.Invalidated:
		if e.Member != s.config.Member {
			s.subscribers.invalidate(e.Name, e.Keys)
		} else if own := s.pending[c.Number]; own != nil && c.Run == s.run {
			s.subscribers.invalidateOthers(own.sender, e.Name, e.Keys)
		}
	}
}

// reviewRuns acts on runs having ended, this member's own among them or not.
func (s replica) reviewRuns(ownEnded bool) {
	switch {
	case s.lease != nil:
		s.lease.reviewAll()
		if ownEnded {
			s.lease.lapse(true)
		}
	case ownEnded:
		s.refusal = wire.Errorf(wire.Unavailable, "member %s is no longer part of the cluster", s.config.Member)
		s.failCalls(s.number, s.refusal)
		s.sessions.dropSessions()
	}
}

func (s replica) Restore(m *machine.Machine) {
	deadlines := s.expiries.deadlinesOf(m)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiries.deadlines = deadlines
	defer s.expiries.review()
	old := s.machine
	s.machine = m
	s.subscribers.invalidateAll()
	s.covered.reviewTxs()
	s.doubts.reportRestored(old)
	now := m.Progress(s.run)
	if now.Told != s.told || s.skipped(now.Applied) {
		s.startOver(old, now)
	} else {
		s.catchUp(now.Applied)
	}
	s.noteMember("")
	// A run that ended long ago has been forgotten.
	s.reviewRuns(now.Ended || now.Applied < old.Progress(s.run).Applied)
}

// skipped reports whether a snapshot hides a result on which a session depends.
func (s replica) skipped(through uint64) bool {
	for number, c := range s.pending {
		if number <= through && c.done != nil && (c.Session != "" || c.Tx != "") {
			return true
		}
	}
	return false
}

var errSkipped = wire.Errorf(wire.Unavailable, "this member fell behind the cluster, so the outcome is unknown")

// catchUp fails the calls that a snapshot hides.
func (s replica) catchUp(through uint64) {
	for number := through; s.pending[number] != nil; number-- {
		s.applied(s.pending[number], machine.Result{Err: errSkipped})
	}
}

// startOver ends the member's sessions, which may hold or have lost locks
// without knowing it, because a snapshot hid results or events from them.
func (s replica) startOver(old *machine.Machine, now machine.Progress) {
	const reason = "its member fell behind the cluster"
	s.later(func() {
		s.config.Log.Warn("ending this member's sessions: it fell behind the cluster and missed what happened to them")
	})
	s.sessions.tellAllLost(old, reason)
	s.told = now.Told
	s.failCalls(now.Applied, errSkipped)
	s.sessions.dropSessions()
	s.sendLater(machine.Command{Op: machine.OpEndSessions, Flags: machine.All, Reason: reason})
}

// countForced counts, at the holder's member, the locks that c has taken back.
func (s replica) countForced(c *machine.Command, e *machine.Event) {
	if e.Kind == machine.LockLost && (c.Op == machine.OpForceRelease || c.Op == machine.OpExpireLock) {
		s.stats.ForcedReleases += uint64(len(e.Keys))
	}
}

// logOutdated leaves out the refusals in the past that a starting member reads.
func (s replica) logOutdated(name string) {
	if version := s.machine.Version(); s.refusal == nil {
		s.later(func() {
			s.config.Log.Warn("refused a member that is too old: upgrade it", "member", name, "cluster_version", version)
		})
	}
}

// noteMember is told the name, unless a snapshot may have changed any.
func (s replica) noteMember(name string) {
	if l := s.lease; l != nil {
		if l.membersChanged.Fire(); !l.joined && l.obstacle.Value == name && name != "" {
			wait.Wake(l.wake)
		}
		l.reviewDetail()
	}
}
