package machine

import (
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Version is the cluster's version. Whatever changes the outcome of a command or
// the bytes of a snapshot depends on it, so that older members' copies stay equal.
func (m *Machine) Version() int { return m.version }

// Understands refuses a command of a later version than the cluster's. A member
// asks before it proposes one, since an older member could not even decode it.
func (m *Machine) Understands(c *Command) error {
	if needed := c.format(); needed > m.version && c.Op != OpRaiseVersion {
		return wire.Errorf(wire.Invalid, "this request needs cluster version %d, and the cluster has version %d until all its members are upgraded", needed, m.version)
	}
	return nil
}

// raiseVersion needs no check of the members. One that is too old cannot decode
// the command, so its copy stops short of it, and its lease runs out.
func (m *Machine) raiseVersion(version int) {
	if version <= m.version {
		return
	}
	if m.version < 2 {
		m.renumberArrivals()
	}
	m.version = version
	for _, s := range m.sessions {
		s.parked = len(m.parkedBy[s.id]) // version 1 miscounts for a session that was opened again
	}
	m.tellAll(Event{Kind: MembersChanged})
}

func (m *Machine) refuseIfOutdated(r *run, profile roster.Profile) error {
	if profile.Understands() >= m.version {
		return nil
	}
	m.tellAll(Event{Kind: MemberOutdated, Name: r.member})
	return wire.Errorf(wire.Invalid, "%s understands cluster version %d, and the cluster has version %d", r.member, profile.Understands(), m.version)
}
