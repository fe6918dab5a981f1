package store

import (
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const renewalsPerLease = 10

var (
	errNotJoined = wire.Errorf(wire.Unavailable, "this member has not joined its cluster yet")
	errNoQuorum  = wire.Errorf(wire.Unavailable, "this member has lost its cluster's quorum")
	errLeft      = wire.Errorf(wire.Unavailable, "this member has left its cluster")
)

// A lease is this member's proof that it is in the cluster. The store's mu
// guards it.
type lease struct {
	roster.Terms
	tenure

	previous machine.RunID // the run that this one replaces, if it may be ended at once
	status   roster.Status
	yielded  bool // the log may have another status
	leaving  bool
	wasLive  bool // in its group
	over     bool // no further run will start
	wake     chan struct{}
	changed  chan struct{} // closed when the members change
	watches  map[machine.RunID]*leaseWatch
}

// A tenure is the part of a lease that starts afresh with each run.
type tenure struct {
	started bool
	renewal uint64                          // the last one proposed; the run's start is 0
	sent    [2 * renewalsPerLease]time.Time // of the latest renewals
	since   time.Time                       // when the last acknowledged one was sent
	timer   *time.Timer                     // set once the member may act

	announced bool // all that was said before it could act is delivered

	asking   bool // an OpJoin is on its way
	joined   bool
	obstacle machine.Result // why the last OpJoin failed
}

func newLease(terms roster.Terms) *lease {
	// A backup has no work to fence, and a live member is never idle.
	terms.Rejoin = terms.Rejoin || terms.Profile.Group != ""
	terms.Profile.MaxVersion = roster.LatestVersion
	return &lease{
		Terms:   terms,
		status:  roster.Unready,
		wake:    make(chan struct{}, 1),
		changed: make(chan struct{}),
		watches: map[machine.RunID]*leaseWatch{},
	}
}

func (l *lease) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lease) end() {
	l.over = true
	stop(l.timer)
	for _, w := range l.watches {
		w.timer.Stop()
	}
	l.nudge()
}

func (l *lease) left() time.Duration { return roster.LapseAfter(l.Lease) - time.Since(l.since) }

// keepLease starts each run, has it join, and renews its lease.
func (s *Store) keepLease() {
	l := s.lease
	ticker := time.NewTicker(l.Lease / renewalsPerLease)
	defer ticker.Stop()
	for {
		s.mu.Lock()
		run, previous, over, started := s.run, l.previous, l.over, l.started
		mustAsk := !l.joined && !l.asking
		if l.started, l.asking = true, !l.joined; started {
			l.renewal++
		}
		renewal, now := l.renewal, time.Now()
		l.sent[renewal%uint64(len(l.sent))] = now
		s.mu.Unlock()

		switch {
		case over:
			return
		case started:
			s.overtake(machine.Command{Run: run, Op: machine.OpRenew, Ref: renewal})
		default:
			// The clock keeps tokens rising when a cluster is founded or recovered.
			s.sendFor(run, machine.Command{Op: machine.OpStartRun, Name: s.config.Member, Ref: uint64((l.Lease + time.Millisecond - 1).Milliseconds()), Token: uint64(max(now.UnixMicro(), 0))})
			if previous != 0 {
				s.sendFor(run, machine.Command{Op: machine.OpEndRun, Target: previous, Reason: "its member lost the quorum"})
			}
		}
		if mustAsk {
			s.askToJoin(run)
		}
		select {
		case <-ticker.C:
		case <-l.wake:
		}
	}
}

func (s *Store) sendFor(run machine.RunID, c machine.Command) {
	s.propose(&call{Command: c, forRun: run})
}

// overtake appends a command that has no number.
func (s *Store) overtake(c machine.Command) {
	s.order.Lock()
	defer s.order.Unlock()
	s.mu.Lock()
	over := s.lease.over
	s.mu.Unlock()
	if !over {
		s.log.Append(&c)
	}
}

// acknowledged counts from when a renewal was sent, which is before anyone
// else can have applied it and begun to count.
func (s *Store) acknowledged(renewal uint64) {
	l := s.lease
	if l.over || l.renewal-renewal >= uint64(len(l.sent)) {
		return
	}
	if l.timer != nil && l.left() <= 0 {
		s.lapse(false) // the timer is late, as after a freeze
		return
	}
	l.since = l.sent[renewal%uint64(len(l.sent))]
	if l.timer == nil {
		s.takeUpTenure()
		return
	}
	since := l.since
	if renewed := func() { l.Renewed(since) }; l.announced {
		s.first(renewed)
	} else {
		s.later(renewed)
	}
}

// checkLease runs on a timer, and waits for nothing but mu.
func (s *Store) checkLease(run machine.RunID) {
	l := s.lease
	if l.over || run != s.run {
		return
	}
	if left := l.left(); left > 0 {
		l.timer.Reset(left)
	} else {
		s.lapse(false)
	}
}

// lapse gives the run up. If it has ended, the machine has ended its sessions.
func (s *Store) lapse(ended bool) {
	l := s.lease
	if l.over {
		return
	}
	if l.leaving && ended {
		s.refusal, l.joined = errLeft, false
		l.end()
		return
	}
	s.refusal = errNoQuorum
	acted := l.timer != nil
	idle := !ended && s.machine.Idle(s.run)
	rejoin := !l.leaving && (!acted || l.Profile.Locator || s.unusedBackup() || l.Rejoin && idle)
	for _, e := range s.machine.Losses(s.run, "its member lost the cluster's quorum") {
		s.tellLockLost(&e)
	}
	if acted {
		s.later(func() { l.Lapsed(rejoin) })
	}
	s.failCalls(s.number, errNoQuorum)
	s.dropWaiting(errNoQuorum)
	if !rejoin || acted && (!l.Rejoin || !idle) {
		s.dropSessions()
	}
	stop(l.timer)
	l.tenure = tenure{}
	if !rejoin {
		l.end()
		return
	}
	// Holders that have only just been told get the rest of the lease to stop in.
	if l.previous = 0; idle {
		l.previous = s.run
	}
	s.run, s.number, s.told = newRunID(), 0, 0
	l.nudge()
}
