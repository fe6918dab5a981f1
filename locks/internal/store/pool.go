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

// poolTimers take back the locks of pools that are held for too long.
type poolTimers struct {
	*proposer
	clocks  map[time.Duration]*poolClock
	unknown []string // the pools that were warned of
}

// A poolClock times all pool locks that have the same timeout, which therefore
// fall due in the order of their grants. A release does not touch it: locks that
// are gone are swept out whenever the list has doubled.
type poolClock struct {
	start   time.Time
	due     []poolLock
	sweepAt int
	timer   *time.Timer // set for due[0], or earlier
	busy    bool        // expiries are on their way, and the last of them calls expire
}

type poolLock struct {
	session, key string
	token        uint64
	at           time.Duration // since start
}

func (p *poolTimers) start(e *machine.Event) {
	timeout, configured := p.config.Pools[e.Name]
	if !configured {
		p.warnOfUnknown(e.Name)
	}
	if timeout = cmp.Or(timeout, defaultPoolTimeout); timeout < 0 {
		return
	}
	clock := p.clocks[timeout]
	if clock == nil {
		clock = &poolClock{start: time.Now()}
		clock.timer = time.AfterFunc(timeout, func() { p.update(func() { p.expire(clock) }) })
		p.clocks[timeout] = clock
	} else if len(clock.due) == 0 {
		clock.timer.Reset(timeout)
	}
	if len(clock.due) > clock.sweepAt {
		clock.due = slices.DeleteFunc(clock.due, p.gone)
		clock.sweepAt = 2*len(clock.due) + 64
	}
	clock.due = append(clock.due, poolLock{e.Session, e.Keys[0], e.Token, time.Since(clock.start) + timeout})
}

// warnOfUnknown speaks up even if no pool is configured: a member that was
// started without its file takes locks back at a time that nobody chose.
func (p *poolTimers) warnOfUnknown(name string) {
	if len(p.unknown) > maxUnknownPools || slices.Contains(p.unknown, name) {
		return
	}
	p.unknown = append(p.unknown, name)
	if len(p.unknown) > maxUnknownPools {
		p.later(func() { p.config.Log.Warn("locks name yet more pools that are not in lock-pools; no more are named") })
		return
	}
	configured := slices.Sorted(maps.Keys(p.config.Pools))
	p.later(func() {
		p.config.Log.Warn("a lock names a pool that is not in lock-pools, so it is taken back after the default timeout",
			"pool", name, "timeout", defaultPoolTimeout, "configured", configured)
	})
}

func (p *poolTimers) gone(l poolLock) bool { return !p.machine.Pooled(l.session, l.key, l.token) }

func (p *poolTimers) expire(clock *poolClock) {
	if clock.busy || p.closed {
		return
	}
	var last *call
	for n := 0; len(clock.due) > 0 && n < expiriesAtOnce; clock.due = clock.due[1:] {
		l := clock.due[0]
		if p.gone(l) {
			continue
		}
		if left := l.at - time.Since(clock.start); left > 0 {
			clock.timer.Reset(left)
			break
		}
		c := &call{Command: machine.Command{Op: machine.OpExpireLock, Session: l.session, Key: l.key, Token: l.token}}
		p.later(func() { p.propose(c) })
		last, n = c, n+1
	}
	if len(clock.due) == 0 {
		clock.due = nil
	}
	if last != nil {
		clock.busy = true
		last.done = func(machine.Result) {
			clock.busy = false
			p.expire(clock)
		}
	}
}
