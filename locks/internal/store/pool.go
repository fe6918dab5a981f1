package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	defaultPoolTimeout = 120 * time.Second
	// maxUnknownPools bounds the warnings about an app that makes up names.
	maxUnknownPools = 32
	// expiriesAtOnce keeps a million locks that fall due together from filling the log.
	expiriesAtOnce = 500
)

// A poolClock times all pool locks that have the same timeout, which therefore
// fall due in the order of their grants. A release does not touch it: locks that
// are gone are swept out whenever the list has doubled.
type poolClock struct {
	start   time.Time
	due     []poolLock
	sweepAt int
	timer   *time.Timer // set for due[0], or earlier
	busy    bool        // expiries are on their way, and the last of them calls expirePool
}

type poolLock struct {
	session, key string
	token        uint64
	at           time.Duration // since start
}

func (s *Store) startPoolTime(e *machine.Event) {
	timeout, configured := s.config.Pools[e.Name]
	if !configured {
		s.warnOfUnknownPool(e.Name)
	}
	if timeout = cmp.Or(timeout, defaultPoolTimeout); timeout < 0 {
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

// warnOfUnknownPool speaks up even if no pool is configured: a member that was
// started without its file takes locks back at a time that nobody chose.
func (s *Store) warnOfUnknownPool(name string) {
	if len(s.unknownPools) > maxUnknownPools || slices.Contains(s.unknownPools, name) {
		return
	}
	s.unknownPools = append(s.unknownPools, name)
	if len(s.unknownPools) > maxUnknownPools {
		s.later(func() { s.config.Log.Warn("locks name yet more pools that are not in lock-pools; no more are named") })
		return
	}
	s.later(func() {
		s.config.Log.Warn("a lock names a pool that is not in lock-pools, so it is taken back after the default timeout",
			"pool", name, "timeout", defaultPoolTimeout, "configured", slices.Sorted(maps.Keys(s.config.Pools)))
	})
}

func (s *Store) gone(l poolLock) bool { return !s.machine.Pooled(l.session, l.key, l.token) }

func (s *Store) expirePool(clock *poolClock) {
	if clock.busy || s.closed {
		return
	}
	var last *call
	for n := 0; len(clock.due) > 0 && n < expiriesAtOnce; clock.due = clock.due[1:] {
		l := clock.due[0]
		if s.gone(l) {
			continue
		}
		if left := l.at - time.Since(clock.start); left > 0 {
			clock.timer.Reset(left)
			break
		}
		c := &call{Command: machine.Command{Op: machine.OpExpireLock, Session: l.session, Key: l.key, Token: l.token}}
		s.later(func() { s.propose(c) })
		last, n = c, n+1
	}
	if len(clock.due) == 0 {
		clock.due = nil
	}
	if last != nil {
		clock.busy = true
		last.done = func(machine.Result) {
			clock.busy = false
			s.expirePool(clock)
		}
	}
}
