package machine

import (
	"maps"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// goLive makes r the live run of its group, unless another is.
func (m *Machine) goLive(r *run) Result {
	if m.members[r.member] != r || r.profile.Group == "" {
		return failure(wire.Invalid, "member %q is in no standby group", r.member)
	}
	switch live := m.liveRun(r.profile.Group); live {
	case r:
	case nil:
		r.live = true
		m.adoptOrphans(r)
		m.memberChanged(r)
	default:
		return failure(wire.Locked, "%s is the live member of group %q", live.member, r.profile.Group)
	}
	return Result{}
}

func (m *Machine) stepDown(r *run) {
	if !r.live {
		return
	}
	r.live = false
	for _, s := range inOrder(r.sessions) {
		if s.group != "" {
			const reason = "its member has stepped down"
			m.tellLost(s, slices.Collect(s.holds), reason)
			m.orphan(s, reason)
		}
	}
	m.memberChanged(r)
}

func (m *Machine) liveRun(group string) *run {
	for _, r := range m.members {
		if r.live && r.profile.Group == group {
			return r
		}
	}
	return nil
}

// MayGoLive reports whether no run but id is live in the group.
func (m *Machine) MayGoLive(id RunID, group string) bool {
	live := m.liveRun(group)
	return live == nil || live.id == id
}

// keeper returns the run, of no member and with no id, that owns a group's
// durable sessions while none of its members is live.
func (m *Machine) keeper(group string) *run {
	if m.keepers[group] == nil {
		m.keepers[group] = &run{runImage: runImage{member: "(group " + group + ")"}, sessions: map[string]*session{}}
	}
	return m.keepers[group]
}

// orphan takes a durable session from its run, which sees it end.
func (m *Machine) orphan(s *session, reason string) {
	m.interrupt(s, reason)
	m.tell(s.run, Event{Kind: SessionEnded, Session: s.id, Outcome: Lost})
	s.pid = 0
	s.moveTo(m.keeper(s.group))
}

func (s *session) moveTo(r *run) {
	delete(s.run.sessions, s.id)
	s.run, s.member, r.sessions[s.id] = r, r.member, s
}

// endUnwanted ends the orphans that nobody is left to adopt.
func (m *Machine) endUnwanted() {
	for _, group := range slices.Sorted(maps.Keys(m.keepers)) {
		if !m.hasSuccessor(group) {
			for _, s := range inOrder(m.keepers[group].sessions) {
				m.endSession(s, Lost, "its group has no member left")
			}
			delete(m.keepers, group)
		}
	}
}

// hasSuccessor also counts a run that has yet to join under the name of one of the
// group's members, so that a backup loses nothing by joining again.
func (m *Machine) hasSuccessor(group string) bool {
	for _, r := range m.runs {
		if member := m.members[r.member]; !r.ended() && member != nil && member.profile.Group == group {
			return true
		}
	}
	return false
}
