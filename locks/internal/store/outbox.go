package store

import "time"

// deliveryTurn is how long a caller of deliver is kept. It may be the log's
// goroutine, which has renewals to apply.
const deliveryTurn = 5 * time.Millisecond

// later has f called once mu is free. The caller holds mu.
func (s *Store) later(f func()) { s.outbox = append(s.outbox, f) }

// first is later for what must not wait behind replies and events. It replaces
// an earlier one that has not been called.
func (s *Store) first(f func()) {
	s.urgent.Store(&f)
	s.later(func() {})
}

// deliver empties the outbox. Only one goroutine does so at a time, which keeps
// events and replies in order, and lets a reply call Do.
func (s *Store) deliver() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.delivering && len(s.outbox) > 0 {
		s.delivering = true
		s.emptyOutbox(time.Now())
	}
}

// emptyOutbox leaves to a new goroutine what remains after one turn.
func (s *Store) emptyOutbox(began time.Time) {
	for len(s.outbox) > 0 {
		batch := s.outbox
		s.outbox, s.spare = s.spare, nil
		rest := s.callUnlocked(batch, began)
		if len(rest) > 0 {
			s.outbox = append(rest, s.outbox...)
		} else {
			s.spare = batch[:0]
		}
		if len(s.outbox) > 0 && !s.closed && time.Since(began) > deliveryTurn {
			s.watchers.Go(func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.emptyOutbox(time.Now())
			})
			return
		}
	}
	s.delivering = false
}

func (s *Store) callUnlocked(batch []func(), began time.Time) (rest []func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	for i, f := range batch {
		if i > 0 && time.Since(began) > deliveryTurn {
			return batch[i:]
		}
		if s.urgent.Load() != nil {
			(*s.urgent.Swap(nil))()
		}
		batch[i] = nil
		f()
	}
	return nil
}
