package store

import (
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// A leaseWatch times another run's lease on this member's own clock, from when
// it applied the last renewal. So no clocks are compared, and an election
// resets nothing.
type leaseWatch struct {
	renewal  uint64
	deadline time.Time
	timer    *time.Timer
}

// leaseRenewed brings the timing of one run's lease up to date.
func (s *Store) leaseRenewed(run machine.RunID) {
	l := s.lease
	if l == nil || l.over {
		return
	}
	length, renewal := s.machine.Lease(run)
	w := l.watches[run]
	switch {
	case length == 0:
		if w != nil {
			w.timer.Stop()
			delete(l.watches, run)
		}
	case run == s.run:
		s.acknowledged(renewal)
	case w == nil:
		w = &leaseWatch{renewal: renewal, deadline: time.Now().Add(length)}
		w.timer = time.AfterFunc(length, func() { s.update(func() { s.checkWatch(run, w, length) }) })
		l.watches[run] = w
	case renewal != w.renewal:
		w.renewal, w.deadline = renewal, time.Now().Add(length)
	}
}

func (s *Store) reviewLeases() {
	for run := range s.lease.watches {
		s.leaseRenewed(run)
	}
	for _, run := range s.machine.Runs() {
		s.leaseRenewed(run)
	}
}

// checkWatch proposes the expiry of a lease that has run out, until it is gone.
// If this member is merely behind, the renewal that it names is stale, and
// nothing happens.
func (s *Store) checkWatch(run machine.RunID, w *leaseWatch, length time.Duration) {
	if s.lease.over || s.lease.watches[run] != w {
		return
	}
	if left := time.Until(w.deadline); left > 0 {
		w.timer.Reset(left)
		return
	}
	w.timer.Reset(length / renewalsPerLease)
	expire := machine.Command{Run: s.run, Op: machine.OpExpireLease, Target: run, Ref: w.renewal}
	s.later(func() { s.overtake(expire) })
}
