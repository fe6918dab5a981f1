package store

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

// Contended is explained by package locks.
func (s *Store) Contended(limit int) any {
	s.mu.Lock()
	m := s.machine
	s.mu.Unlock()
	return m.Contended(&s.mu, limit)
}
