package machine

import "slices"

// A run is one life of one member's supervisor. It owns sessions and numbers
// its commands. Whatever else lasts as long as a supervisor does, such as a
// lease, belongs here and in runImage, and ends in endRun.
type run struct {
	id       RunID
	member   string
	last     uint64 // the number of its last applied command
	told     uint64 // events addressed to it
	ended    bool   // it is remembered, so that a resent OpStartRun cannot revive it
	sessions map[string]*session
}

// advance counts c and returns its run, or nil if c is not to be applied.
func (m *Machine) advance(c *Command) *run {
	r := m.runs[c.Run]
	if r == nil && c.Op == OpStartRun && c.Number == 1 {
		r = &run{id: c.Run, member: c.Name, sessions: map[string]*session{}}
		m.runs[c.Run] = r
	}
	if r == nil || r.ended || c.Number != r.last+1 {
		return nil
	}
	r.last++
	return r
}

func (m *Machine) endRun(id RunID, reason string) {
	if r := m.runs[id]; r != nil && !r.ended {
		m.endSessions(r, &Command{Flags: All, Reason: reason})
		r.ended = true
	}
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
	return Progress{Applied: r.last, Told: r.told, Ended: r.ended}
}

// Losses returns the LockLost events that ending the run would bring, and changes nothing.
func (m *Machine) Losses(id RunID, reason string) (events []Event) {
	if r := m.runs[id]; r != nil {
		for _, s := range inOrder(r.sessions) {
			events = append(events, losses(s, slices.Collect(s.holds), reason)...)
		}
	}
	return events
}
