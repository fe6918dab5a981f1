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

// review brings the timing of one run's lease up to date.
func (l *lease) review(run machine.RunID) {
	if l.lastRun {
		return
	}
	length, renewal := l.machine.Lease(run)
	w := l.watches[run]
	switch {
	case length == 0:
		if w != nil {
			w.timer.Stop()
			delete(l.watches, run)
		}
	case run == l.run:
		l.acknowledged(renewal)
	case w == nil:
		w = &leaseWatch{renewal: renewal, deadline: time.Now().Add(length)}
		w.timer = time.AfterFunc(length, func() { l.update(func() { l.checkWatch(run, w, length) }) })
		l.watches[run] = w
	case renewal != w.renewal:
		w.renewal, w.deadline = renewal, time.Now().Add(length)
	}
}

func (l *lease) reviewAll() {
	for run := range l.watches {
		l.review(run)
	}
	for _, run := range l.machine.Runs() {
		l.review(run)
	}
}

// checkWatch proposes the expiry of a lease that has run out, until it is gone.
// If this member is merely behind, the renewal that it names is stale, and
// nothing happens.
func (l *lease) checkWatch(run machine.RunID, w *leaseWatch, length time.Duration) {
	if l.lastRun || l.watches[run] != w {
		return
	}
	if left := time.Until(w.deadline); left > 0 {
		w.timer.Reset(left)
		return
	}
	w.timer.Reset(length / renewalsPerLease)
	expire := machine.Command{Run: l.run, Op: machine.OpExpireLease, Target: run, Ref: w.renewal}
	l.later(func() { l.overtake(expire) })
}
