package filestore

import (
	"context"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
)

// Lock implements store.Locker. These locks end with the process, so they need no lease.
func (s *Store) Lock(_ context.Context, l store.Lock) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range s.locks {
		if held.Owner != l.Owner && (held.Exclusive || l.Exclusive) && (held.Path.Covers(l.Path) || l.Path.Covers(held.Path)) {
			return held.Refusal()
		}
	}
	if _, again := s.locks[l.ID]; again {
		s.freed.Fire()
	} else if len(s.locks) >= store.MaxLocks {
		return store.ErrTooManyLocks
	}
	s.locks[l.ID] = l
	return nil
}

// Renew implements store.Locker.
func (s *Store) Renew(_ context.Context, l store.Lock) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, held := s.locks[l.ID]
	return held, nil
}

// Unlock implements store.Locker.
func (s *Store) Unlock(_ context.Context, ids ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		delete(s.locks, id)
	}
	s.freed.Fire()
	return nil
}

// Freed implements store.Locker.
func (s *Store) Freed() <-chan struct{} { return s.freed.Next() }

func (s *Store) checkLocks(b store.Batch) error {
	for _, l := range b.Holding {
		if _, held := s.locks[l.ID]; !held {
			return store.Lost(l.Path)
		}
	}
	for _, held := range s.locks {
		if held.Owner != b.Owner && slices.ContainsFunc(b.Edits, held.Blocks) {
			return held.Refusal()
		}
	}
	return nil
}
