package machine

import "github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"

// CutOff is the status of a run that was alive when its cluster was replaced by a
// recovered one. To the machine it stays alive, and keeps what it holds until its
// lease has expired. A status is only text, which every version copies.
const CutOff roster.Status = "failed"

// CutOffAll is for the state from which a recovered cluster starts.
func (m *Machine) CutOffAll() {
	for _, r := range m.members {
		if !r.ended() {
			r.status = CutOff
		}
	}
}
