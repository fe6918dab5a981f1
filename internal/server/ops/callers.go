package ops

import (
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
)

// identify is api.Config.Identify: the instance that a process belongs to.
func (s *Server) identify(pid int) any {
	if in := s.Apps.Owner(pid); in != nil {
		return in
	}
	return nil
}

// instanceOf has an outsider's work count as the live app's.
func (s *Server) instanceOf(caller any) *instance.Instance {
	if in, ok := caller.(*instance.Instance); ok {
		return in
	}
	return s.Apps.Live()
}

// ownerOf is a hooks.Owner.
func (s *Server) ownerOf(session string) (in *instance.Instance, ended <-chan struct{}, err error) {
	store, err := s.store()
	if err != nil {
		return nil, nil, err
	}
	for _, in = range s.Apps.All() {
		if ended, err = store.In(in.Scope).SessionEnded(session); err == nil {
			break
		}
	}
	return in, ended, err
}
