package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

func (l *lease) askToJoin(run machine.RunID) {
	l.mu.Lock()
	asked := l.joiningProfile(l.Profile)
	l.mu.Unlock()
	profile, _ := json.Marshal(asked) // plain fields
	l.propose(&call{Command: machine.Command{Op: machine.OpJoin, Value: string(profile)}, forRun: run, done: func(r machine.Result) {
		if run == l.run {
			l.joinAnswered(asked, r)
		}
	}})
}

func (l *lease) joinAnswered(asked roster.Profile, r machine.Result) {
	l.asking = false
	conflict := r.Err != nil && wire.AsError(r.Err).Code == wire.Conflict
	if conflict {
		r.Err = l.unqualify(r)
	}
	last := l.obstacle
	if isTwin := r.Err != nil && wire.AsError(r.Err).Code == wire.Locked; isTwin && last.Value == r.Value {
		if r.Version > last.Version {
			r.Err = wire.Errorf(wire.Locked, "another member named %q to leave: it is alive and renews its lease, so give this one its own --name", r.Value)
		} else if r.Version == last.Version {
			r.Err = last.Err
		}
	}
	l.obstacle = r
	switch {
	case r.Err == nil:
		l.joined = true
		wait.Wake(l.wake) // for a fresh renewal
		l.activate()
	case conflict && !slices.Equal(asked.Accepts, l.joiningProfile(l.Profile).Accepts):
		// It asked before it knew of another service.
		l.obstacle = machine.Result{}
		wait.Wake(l.wake)
	case conflict && last.Value == r.Value && last.Version != r.Version:
		// Only a member that still renews its lease has the last word on the
		// version: a dead one is soon out of the way.
		l.later(func() { l.Refused(fmt.Errorf("refused by the cluster: %w", r.Err)) })
	}
}

// activate lets the member act, once it has both joined and a live lease.
func (l *lease) activate() {
	run := l.run
	if l.lastRun || !l.joined || l.timer != nil || time.Since(l.since) > l.Lease/4 {
		return
	}
	l.timer = time.AfterFunc(l.left(), func() { l.update(func() { l.checkExpiry(run) }) })
	l.sessions.reopen(run)
	// Requests are taken only behind the sessions that they may name.
	l.later(func() {
		l.update(func() {
			if run != l.run || l.lastRun {
				return
			}
			if l.refusal = nil; l.KeepsServing {
				l.subscribers.invalidateAll()
			}
			for _, own := range l.sessions.byID {
				l.sessions.endIfOrphaned(own)
			}
			l.reviewDetail()
			since := l.since
			l.later(l.sendStatus)
			l.later(func() { l.Renewed(since) })
			l.later(func() { l.update(func() { l.announced = run == l.run }) })
		})
	})
}

// SetAppVersion joins again, which the machine has always taken as a change of profile.
func (s *Store) SetAppVersion(ctx context.Context, version string, accepts []string) error {
	l := s.lease
	if l == nil {
		return nil
	}
	s.mu.Lock()
	wanted := l.Profile
	wanted.AppVersion, wanted.Accepts = version, accepts
	profile, _ := json.Marshal(l.joiningProfile(wanted)) // plain fields
	s.mu.Unlock()
	done := make(chan error, 1)
	s.propose(&call{Command: machine.Command{Op: machine.OpJoin, Value: string(profile)}, done: func(r machine.Result) {
		if r.Err == nil {
			// A join makes it unready, which is right only if it has yielded.
			if l.Profile = wanted; !l.yielded {
				s.later(l.sendStatus)
			}
		} else if wire.AsError(r.Err).Code == wire.Conflict {
			r.Err = l.unqualify(r)
		}
		s.later(func() { done <- r.Err })
	}})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// JoinObstacle says what keeps this member from joining, as a phrase to follow
// "waiting for". It is empty once it has joined.
func (s *Store) JoinObstacle() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease == nil || s.refusal == nil || s.lastRun {
		return ""
	}
	switch err := s.lease.obstacle.Err; {
	case err != nil && wire.AsError(err).Code == wire.Locked:
		return err.Error()
	case err != nil && wire.AsError(err).Code == wire.Conflict:
		return "a member's lease to expire: " + err.Error()
	default:
		return "the cluster to admit this member"
	}
}

// SetStatus tells the other members what this one is doing.
func (s *Store) SetStatus(status roster.Status) {
	s.update(func() {
		if s.lease != nil && (s.lease.status != status || s.lease.askedToYield) {
			s.lease.status, s.lease.askedToYield, s.lease.yielded = status, false, false
			s.later(s.lease.sendStatus)
		}
	})
}

// Yield makes this member unready if minReady other servers of its service are
// ready, and else gives `conflict`. The next SetStatus counts either way.
func (s *Store) Yield(ctx context.Context, minReady int) error {
	if s.lease == nil {
		return wire.Errorf(wire.Conflict, "this server is in no cluster")
	}
	var foreign int
	s.update(func() {
		s.lease.askedToYield = true
		_, foreign = s.lease.countReady()
	})
	yield := &call{Command: machine.Command{Op: machine.OpYield, Ref: uint64(minReady + foreign)}}
	return s.awaitThrough(ctx, yield, func(err error) error {
		err = s.lease.checkYield(err, minReady)
		s.lease.yielded = err == nil && s.lease.askedToYield
		return err
	})
}

// sendStatus runs from the outbox, so the latest status is sent last.
func (l *lease) sendStatus() {
	l.mu.Lock()
	status := l.status
	l.mu.Unlock()
	l.send(machine.Command{Op: machine.OpSetStatus, Name: string(status)})
}

// Members lists the members by name. changed is closed at the next change.
func (s *Store) Members() (members []roster.Member, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease == nil {
		return nil, nil
	}
	members = s.members()
	for i, m := range members {
		if m.Status == machine.CutOff {
			members[i].State, members[i].Status = roster.Failed, ""
		}
	}
	return members, s.lease.membersChanged.Next()
}

// Resign has this member lapse now and for good, telling its sessions.
func (s *Store) Resign() {
	s.update(func() {
		if s.lease != nil {
			s.lease.leaving = true
			s.lease.lapse(false)
		}
	})
}

// Leave ends this member's run cleanly, and waits until that is in the log.
func (s *Store) Leave(ctx context.Context) error {
	if s.lease == nil {
		return nil
	}
	s.mu.Lock()
	run, started := s.run, s.lease.started
	if s.lease.leaving = true; !started {
		s.lease.end()
	}
	s.mu.Unlock()
	if !started {
		return nil
	}
	return s.await(ctx, &call{Command: machine.Command{Op: machine.OpLeave}, forRun: run})
}
