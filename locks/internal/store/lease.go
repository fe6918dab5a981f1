package store

import (
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const renewalsPerLease = 10

var (
	errNotJoined = wire.Errorf(wire.Unavailable, "this member has not joined its cluster yet")
	errNoQuorum  = wire.Errorf(wire.Unavailable, "this member has lost its cluster's quorum")
	errLeft      = wire.Errorf(wire.Unavailable, "this member has left its cluster")
)

// A lease is this member's proof that it is in the cluster.
type lease struct {
	*proposer
	roster.Terms
	runLease
	sessions    *sessionTable
	admission   *admission
	subscribers subscribers

	previous       machine.RunID // the run that this one replaces, if it may be ended at once
	status         roster.Status
	askedToYield   bool   // the log may have another status
	yielded        bool   // it has, until the next SetStatus
	detail         string // as JSON
	describing     bool   // it is on its way
	leaving        bool
	wasLive        bool // in its group
	wake           chan struct{}
	membersChanged wait.Signal
	watches        map[machine.RunID]*leaseWatch
}

// A runLease is the part of a lease that starts afresh with each run.
type runLease struct {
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

func newLease(terms roster.Terms, sessions *sessionTable, caches subscribers) *lease {
	// A backup has no work to fence, and a live member is never idle.
	terms.Rejoin = terms.Rejoin || terms.Profile.Group != ""
	terms.Profile.MaxVersion = roster.LatestVersion
	return &lease{
		proposer: sessions.proposer, sessions: sessions, admission: sessions.admission, subscribers: caches,
		Terms:   terms,
		status:  roster.Unready,
		wake:    make(chan struct{}, 1),
		watches: map[machine.RunID]*leaseWatch{},
	}
}

func (l *lease) end() {
	l.lastRun = true
	stop(l.timer)
	for _, w := range l.watches {
		w.timer.Stop()
	}
	wait.Wake(l.wake)
}

func (l *lease) left() time.Duration { return roster.LapseAfter(l.Lease) - time.Since(l.since) }

// keep starts each run, has it join, and renews its lease.
func (l *lease) keep() {
	ticker := time.NewTicker(l.Lease / renewalsPerLease)
	defer ticker.Stop()
	for {
		l.mu.Lock()
		run, previous, over, started := l.run, l.previous, l.lastRun, l.started
		mustAsk := !l.joined && !l.asking
		if l.started, l.asking = true, !l.joined; started {
			l.renewal++
		}
		renewal, now := l.renewal, time.Now()
		l.sent[renewal%uint64(len(l.sent))] = now
		l.mu.Unlock()

		switch {
		case over:
			return
		case started:
			l.overtake(machine.Command{Run: run, Op: machine.OpRenew, Ref: renewal})
		default:
			// The clock keeps tokens rising when a cluster is founded or recovered.
			l.sendFor(run, machine.Command{Op: machine.OpStartRun, Name: l.config.Member, Ref: uint64((l.Lease + time.Millisecond - 1).Milliseconds()), Token: uint64(max(now.UnixMicro(), 0))})
			if previous != 0 {
				l.sendFor(run, machine.Command{Op: machine.OpEndRun, Target: previous, Reason: "its member lost the quorum"})
			}
		}
		if mustAsk {
			l.askToJoin(run)
		}
		select {
		case <-ticker.C:
		case <-l.wake:
		}
	}
}

func (l *lease) sendFor(run machine.RunID, c machine.Command) {
	l.propose(&call{Command: c, forRun: run})
}

// overtake appends a command that has no number.
func (l *lease) overtake(c machine.Command) {
	l.order.Lock()
	defer l.order.Unlock()
	l.mu.Lock()
	over := l.lastRun
	l.mu.Unlock()
	if !over {
		l.log.Append(&c)
	}
}

// acknowledged counts from when a renewal was sent, which is before anyone
// else can have applied it and begun to count.
func (l *lease) acknowledged(renewal uint64) {
	if l.lastRun || l.renewal-renewal >= uint64(len(l.sent)) {
		return
	}
	if l.timer != nil && l.left() <= 0 {
		l.lapse(false) // the timer is late, as after a freeze
		return
	}
	l.since = l.sent[renewal%uint64(len(l.sent))]
	if l.timer == nil {
		l.activate()
		return
	}
	since := l.since
	if renewed := func() { l.Renewed(since) }; l.announced {
		l.first(renewed)
	} else {
		l.later(renewed)
	}
}

// checkExpiry runs on a timer, and waits for nothing but mu.
func (l *lease) checkExpiry(run machine.RunID) {
	if l.lastRun || run != l.run {
		return
	}
	if left := l.left(); left > 0 {
		l.timer.Reset(left)
	} else {
		l.lapse(false)
	}
}

// isAcquiring tells whether the cluster may have granted a lock that this member has not heard of.
func (l *lease) isAcquiring() bool {
	for _, c := range l.pending {
		if c.Op == machine.OpAcquire {
			return true
		}
	}
	return len(l.waiting) > 0
}

// lapse gives the run up. If it has ended, the machine has ended its sessions.
func (l *lease) lapse(ended bool) {
	if l.lastRun {
		return
	}
	if l.leaving && ended {
		l.refusal, l.joined = errLeft, false
		l.end()
		return
	}
	l.refusal = errNoQuorum
	acted := l.timer != nil
	idle := !ended && l.machine.Idle(l.run) && (!l.KeepsServing || !l.isAcquiring())
	rejoin := !l.leaving && (!acted || l.Profile.Locator || l.unusedBackup() || l.Rejoin && idle)
	l.sessions.tellAllLost(l.machine, "its member lost the cluster's quorum")
	if acted && l.KeepsServing {
		l.subscribers.invalidateAll()
	}
	if acted {
		l.later(func() { l.Lapsed(rejoin) })
	}
	l.failCalls(l.number, errNoQuorum)
	l.admission.dropWaiting(nil, errNoQuorum)
	if !rejoin || acted && (!l.Rejoin || !idle) {
		l.sessions.dropSessions()
	}
	stop(l.timer)
	l.runLease = runLease{}
	if !rejoin {
		l.end()
		return
	}
	// Holders that have only just been told get the rest of the lease to stop in.
	if l.previous = 0; idle {
		l.previous = l.run
	}
	l.run, l.number, l.told = newRunID(), 0, 0
	wait.Wake(l.wake)
}
