package store

import (
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// Stats is explained by package locks.
type Stats struct {
	Held, Waiting                    int
	Waits, Deadlocks, ForcedReleases uint64
}

// Stats counts this member's locks.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Held, stats.Waiting = s.machine.HeldBy(s.run), len(s.waiting)
	return stats
}

func (s *Store) countRefusal(err error) {
	if err != nil && wire.AsError(err).Code == wire.Deadlock {
		s.stats.Deadlocks++
	}
}

// countForced counts, at the holder's member, the locks that c has taken back.
func (s *Store) countForced(c *machine.Command, e *machine.Event) {
	if e.Kind == machine.LockLost && (c.Op == machine.OpForceRelease || c.Op == machine.OpExpireLock) {
		s.stats.ForcedReleases += uint64(len(e.Keys))
	}
}

// Contended is explained by package locks.
func (s *Store) Contended(limit int) any {
	s.mu.Lock()
	m := s.machine
	s.mu.Unlock()
	return m.Contended(&s.mu, limit)
}
