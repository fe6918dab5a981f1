package store

import (
	"context"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Version is the cluster's version.
func (s *Store) Version() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machine.Version()
}

// RaiseVersion shuts out the members that do not understand version.
func (s *Store) RaiseVersion(ctx context.Context, version int) error {
	return s.await(ctx, &call{Command: machine.Command{Op: machine.OpRaiseVersion, Ref: uint64(version)}})
}
