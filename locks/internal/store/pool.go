package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const defaultPoolTimeout = 120 * time.Second

// A poolClock times all pool locks that have the same timeout, which therefore
// fall due in the order of their grants. A release does not touch it: locks that
// are gone are swept out whenever the list has doubled.
type poolClock struct {
	start   time.Time
	due     []poolLock
	sweepAt int
	timer   *time.Timer // set for due[0], or earlier
}

type poolLock struct {
	session, key string
	token        uint64
	at           time.Duration // since start
}

func (s *Store) startPoolTime(e *machine.Event) {
	timeout := cmp.Or(s.config.Pools[e.Name], defaultPoolTimeout)
	if timeout < 0 {
		return
	}
	clock := s.pools[timeout]
	if clock == nil {
		clock = &poolClock{start: time.Now()}
		clock.timer = time.AfterFunc(timeout, func() { s.update(func() { s.expirePool(clock) }) })
		s.pools[timeout] = clock
	} else if len(clock.due) == 0 {
		clock.timer.Reset(timeout)
	}
	if len(clock.due) > clock.sweepAt {
		clock.due = slices.DeleteFunc(clock.due, s.gone)
		clock.sweepAt = 2*len(clock.due) + 64
	}
	clock.due = append(clock.due, poolLock{e.Session, e.Keys[0], e.Token, time.Since(clock.start) + timeout})
}

func (s *Store) gone(l poolLock) bool { return !s.machine.Pooled(l.session, l.key, l.token) }

func (s *Store) expirePool(clock *poolClock) {
	for ; len(clock.due) > 0 && !s.closed; clock.due = clock.due[1:] {
		l := clock.due[0]
		if s.gone(l) {
			continue
		}
		if left := l.at - time.Since(clock.start); left > 0 {
			clock.timer.Reset(left)
			return
		}
		s.later(func() {
			s.send(machine.Command{Op: machine.OpExpireLock, Session: l.session, Key: l.key, Token: l.token})
		})
	}
	clock.due = nil
}
