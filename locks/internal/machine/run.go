package machine

import (
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

const (
	// maxGone is how many ended runs are remembered.
	maxGone = 256
	// maxTokenFloor keeps a wild clock from using up the numbers that JSON can carry.
	maxTokenFloor = 1 << 52
)

// A run is one life of one member's supervisor. It owns sessions and numbers
// its commands.
type run struct {
	runImage
	profile  roster.Profile // once it has joined
	sessions map[string]*session
}

// runImage is what a snapshot keeps of a run.
type runImage struct {
	id      RunID
	member  string
	last    uint64 // the number of its last applied command
	told    uint64 // events addressed to it
	lease   uint64 // in milliseconds; 0 on a single server
	renewal uint64 // its last
	joined  string // its profile as it was sent, while it is the latest of its name
	live    bool   // in its group
	rank    uint64 // rises in the order of joining, from version 2 on
	detail  string // as it was sent
	// An ended run is remembered, so that a resent OpStartRun cannot revive it.
	state  roster.State
	status roster.Status
}

func (r *run) ended() bool { return r.state != roster.Alive }

// advance counts c and returns its run, or nil if c is not to be applied.
func (m *Machine) advance(c *Command) *run {
	r := m.runs[c.Run]
	if r == nil && c.Op == OpStartRun && c.Number == 1 {
		r = &run{runImage: runImage{id: c.Run, member: c.Name, lease: c.Ref, state: roster.Alive}, sessions: map[string]*session{}}
		m.runs[c.Run] = r
		m.token = max(m.token, min(c.Token, maxTokenFloor))
	}
	if r == nil || r.ended() || c.Number != r.last+1 {
		return nil
	}
	r.last++
	return r
}

func (m *Machine) endRun(r *run, how roster.State, reason string) {
	if r == nil || r.ended() {
		return
	}
	r.live, r.detail = false, ""
	m.dropStaged(r.id)
	m.endSessions(r, &Command{Flags: All, Reason: reason})
	r.state, r.status = how, ""
	m.memberChanged(r)
	if m.gone = append(m.gone, r.id); len(m.gone) > maxGone {
		oldest := m.runs[m.gone[0]]
		if m.members[oldest.member] == oldest {
			delete(m.members, oldest.member)
		}
		delete(m.runs, oldest.id)
		m.gone = slices.Delete(m.gone, 0, 1)
	}
	m.endUnwanted()
}

// Progress is how far the machine has come with one run.
type Progress struct {
	Applied uint64 // the number of its last applied command
	Told    uint64 // how many events were addressed to it
	Ended   bool
}

// Progress is zero for a run that has not started.
func (m *Machine) Progress(id RunID) Progress {
	r := m.runs[id]
	if r == nil {
		return Progress{}
	}
	return Progress{Applied: r.last, Told: r.told, Ended: r.ended()}
}

// Idle reports whether the run is not live, and its sessions hold no lock and have no
// transaction, active or in doubt.
func (m *Machine) Idle(id RunID) bool {
	if r := m.runs[id]; r != nil {
		for _, s := range r.sessions {
			if s.tx != nil || len(m.parkedBy[s.id]) > 0 || s.plain.len > 0 {
				return false
			}
		}
		return !r.live
	}
	return true
}

// Losses returns the LockLost events that ending the run would bring, and changes nothing.
func (m *Machine) Losses(id RunID, reason string) (events []Event) {
	var part []*hold
	if r := m.runs[id]; r != nil {
		for _, s := range inOrder(r.sessions) {
			part = part[:0]
			for h := range s.holds {
				if part = append(part, h); len(part) == KeysPerEvent { // while they are in the processor's cache
					events, part = append(events, losses(s, part, reason)...), part[:0]
				}
			}
			events = append(events, losses(s, part, reason)...)
		}
	}
	return events
}
