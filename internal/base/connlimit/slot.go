package connlimit

import (
	"container/list"
	"context"
	"time"
)

// A Slot is the right to a descriptor, until Release or until it is shed. Only
// an idle slot is shed. The pool's mu guards it.
type Slot struct {
	pool      *Pool
	kind      Kind
	busy      int
	released  bool
	shed      func()
	idleEntry *list.Element
	shedAfter time.Time
}

// Idle ends the use that a slot begins with. From now on the pool may call
// shed, which must close the descriptor without blocking.
func (s *Slot) Idle(shed func()) {
	s.shed = shed
	s.End()
}

// Begin keeps the slot until the matching End. It is false if the connection
// has been closed, and the work must then not start.
func (s *Slot) Begin() bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.busy++
	s.leaveIdle()
	return !s.released
}

// End undoes one Begin.
func (s *Slot) End() { s.end(0) }

func (s *Slot) end(alreadyIdle time.Duration) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.busy--; s.busy > 0 || s.released {
		return
	}
	s.shedAfter = time.Now().Add(s.kind.minIdle() - alreadyIdle)
	idle := &p.idle[s.kind]
	before := idle.Back()
	for before != nil && before.Value.(*Slot).shedAfter.After(s.shedAfter) {
		before = before.Prev()
	}
	if before == nil {
		s.idleEntry = idle.PushFront(s)
	} else {
		s.idleEntry = idle.InsertAfter(s, before)
	}
	p.changed.Fire()
}

// Become changes the kind of a busy slot. It does not wait for other busy ones.
func (s *Slot) Become(ctx context.Context, kind Kind) error {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.kind == kind {
		return nil
	}
	if err := p.makeRoom(ctx, kind, false); err != nil || s.released {
		return err
	}
	p.used[s.kind] -= s.kind.size()
	p.used[kind] += kind.size()
	s.kind = kind
	p.changed.Fire()
	return nil
}

// Release says that the descriptor is closed. Later calls do nothing.
func (s *Slot) Release() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.release()
}

func (s *Slot) release() {
	if !s.released {
		s.released = true
		s.leaveIdle()
		s.pool.used[s.kind] -= s.kind.size()
		s.pool.changed.Fire()
	}
}

func (s *Slot) leaveIdle() {
	if s.idleEntry != nil {
		s.pool.idle[s.kind].Remove(s.idleEntry)
		s.idleEntry = nil
	}
}
