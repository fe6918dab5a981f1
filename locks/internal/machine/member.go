package machine

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// join makes r the member of its name. If an alive member stands in the way,
// the error is `locked` for its name and `conflict` for its app version, and
// Value and Version are its name and its last renewal.
func (m *Machine) join(r *run, c *Command) Result {
	var profile roster.Profile
	if err := json.Unmarshal([]byte(c.Value), &profile); err != nil {
		return failure(wire.Invalid, "cannot read the member's profile")
	}
	if err := m.refuseIfOutdated(r, profile); err != nil {
		return Result{Err: err}
	}
	old := m.members[r.member]
	if old != nil && old != r && !old.ended() {
		// One data folder has one supervisor at a time, and a locator has no app
		// that could have outlived it.
		if !old.profile.Locator || profile.ID == "" || old.profile.ID != profile.ID || len(old.sessions) > 0 {
			return old.inTheWay(failure(wire.Locked, "an earlier run of %q to leave, or its lease to expire", r.member))
		}
		m.endRun(old, roster.Failed, "its member has started again")
	}
	for _, name := range slices.Sorted(maps.Keys(m.members)) {
		if other := m.members[name]; other != r && !other.ended() && !compatible(profile, other.profile) {
			return other.inTheWay(failure(wire.Conflict, "%s has the app version %q, and this member has %q; for a rolling upgrade, name the other in --accept-version",
				name, other.profile.AppVersion, profile.AppVersion))
		}
	}
	if old != nil {
		old.joined = ""
	}
	m.rank(r)
	r.joined, r.profile, r.status = c.Value, profile, roster.Unready
	m.members[r.member] = r
	m.endUnwanted()
	m.memberChanged(r)
	return Result{}
}

func (r *run) inTheWay(refusal Result) Result {
	refusal.Value, refusal.Version = r.member, r.renewal
	return refusal
}

func compatible(a, b roster.Profile) bool {
	return a.Locator || b.Locator || a.AppVersion == b.AppVersion ||
		slices.Contains(a.Accepts, b.AppVersion) || slices.Contains(b.Accepts, a.AppVersion)
}

func (m *Machine) setStatus(r *run, status roster.Status) {
	r.status = status
	m.memberChanged(r)
}

// yield counts and steps back in one command, so of two that ask at once the
// second finds the first gone.
func (m *Machine) yield(r *run, minReady uint64) Result {
	var ready uint64
	for _, other := range m.members {
		if other != r && other.status == roster.Ready && !other.profile.Locator {
			ready++
		}
	}
	if r.status != roster.Ready {
		return Result{}
	}
	if ready < minReady {
		return failure(wire.Conflict, "--min-ready is %d, and the other servers that are ready number %d", minReady, ready)
	}
	m.setStatus(r, roster.Unready)
	return Result{}
}

func (m *Machine) memberChanged(r *run) {
	if m.members[r.member] == r {
		m.tellAll(Event{Kind: MembersChanged, Name: r.member})
	}
}

// applyToLease needs no numbering: either command says which renewal it is
// about, so a repeated or overtaken one changes nothing.
func (m *Machine) applyToLease(c *Command) Result {
	switch own, target := m.runs[c.Run], m.runs[c.Target]; {
	case c.Op == OpRenew && own != nil && !own.ended() && c.Ref > own.renewal:
		own.renewal = c.Ref
	case c.Op == OpExpireLease && target != nil && !target.ended() && target.lease > 0 && c.Ref == target.renewal:
		m.endRun(target, roster.Failed, "its member's lease expired")
	default:
		return Result{Ignored: true}
	}
	return Result{}
}

// Members lists the members by name.
func (m *Machine) Members() []roster.Member {
	members := make([]roster.Member, 0, len(m.members))
	for _, name := range slices.Sorted(maps.Keys(m.members)) {
		member, _ := m.Member(name)
		members = append(members, member)
	}
	return members
}

// Member describes the latest run to have joined under name.
func (m *Machine) Member(name string) (roster.Member, bool) {
	r := m.members[name]
	if r == nil {
		return roster.Member{}, false
	}
	member := roster.Member{Profile: r.profile, State: r.state, Status: r.status, Live: r.live}
	_ = json.Unmarshal([]byte(r.detail), &member.Detail) // it may have none
	return member, true
}

// Detail is what the run last said of itself.
func (m *Machine) Detail(id RunID) string {
	if r := m.runs[id]; r != nil {
		return r.detail
	}
	return ""
}

// removeMember keeps the record, from which the leader learns to take back the vote.
func (m *Machine) removeMember(name string) Result {
	r := m.members[name]
	switch {
	case r == nil || r.status == roster.Removed:
		return failure(wire.NotFound, "there is no member %q", name)
	case !r.ended():
		return failure(wire.Conflict, "%s is alive, or its lease has yet to expire: stop it first", name)
	}
	r.state, r.status = roster.Left, roster.Removed
	m.memberChanged(r)
	return Result{}
}

// Lease returns the length and last renewal of a run's lease. The length is 0
// if the run has none or has ended.
func (m *Machine) Lease(id RunID) (length time.Duration, renewal uint64) {
	if r := m.runs[id]; r != nil && !r.ended() {
		return time.Duration(r.lease) * time.Millisecond, r.renewal
	}
	return 0, 0
}

// Runs lists the runs that are remembered, in no order.
func (m *Machine) Runs() []RunID { return slices.Collect(maps.Keys(m.runs)) }
