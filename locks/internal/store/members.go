package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

func (s *Store) askToJoin(run machine.RunID) {
	s.mu.Lock()
	asked := s.joiningProfile()
	s.mu.Unlock()
	profile, _ := json.Marshal(asked) // plain fields
	s.propose(&call{Command: machine.Command{Op: machine.OpJoin, Value: string(profile)}, forRun: run, done: func(r machine.Result) {
		if run == s.run {
			s.joinAnswered(asked, r)
		}
	}})
}

func (s *Store) joinAnswered(asked roster.Profile, r machine.Result) {
	l := s.lease
	l.asking = false
	conflict := r.Err != nil && wire.AsError(r.Err).Code == wire.Conflict
	if conflict {
		r.Err = s.unqualify(r)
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
		l.nudge() // for a fresh renewal
		s.takeUpTenure()
	case conflict && !slices.Equal(asked.Accepts, s.joiningProfile().Accepts):
		// It asked before it knew of another service.
		l.obstacle = machine.Result{}
		l.nudge()
	case conflict && last.Value == r.Value && last.Version != r.Version:
		// Only a member that still renews its lease has the last word on the
		// version: a dead one is soon out of the way.
		s.later(func() { l.Refused(fmt.Errorf("refused by the cluster: %w", r.Err)) })
	}
}

// takeUpTenure lets the member act, once it has both joined and a live lease.
func (s *Store) takeUpTenure() {
	l, run := s.lease, s.run
	if l.over || !l.joined || l.timer != nil || time.Since(l.since) > l.Lease/4 {
		return
	}
	l.timer = time.AfterFunc(l.left(), func() { s.update(func() { s.checkLease(run) }) })
	for _, own := range s.sessions {
		s.later(func() {
			s.propose(&call{Command: *own.opening, forRun: run, done: func(r machine.Result) { s.reopened(own, r) }})
		})
	}
	// Requests are taken only behind the sessions that they may name.
	s.later(func() {
		s.update(func() {
			if run != s.run || l.over {
				return
			}
			s.refusal = nil
			for _, own := range s.sessions {
				s.endIfOrphaned(own)
			}
			since := l.since
			s.later(s.sendStatus)
			s.later(func() { l.Renewed(since) })
			s.later(func() { s.update(func() { l.announced = run == s.run }) })
		})
	})
}

func (s *Store) reopened(own *session, r machine.Result) {
	if r.Err != nil && wire.AsError(r.Err).Code != wire.Unavailable {
		s.dropSession(own.id, machine.Lost)
	}
}

// JoinObstacle says what keeps this member from joining, as a phrase to follow
// "waiting for". It is empty once it has joined.
func (s *Store) JoinObstacle() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch err := s.lease.obstacle.Err; {
	case s.refusal == nil || s.lease.over:
		return ""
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
		if s.lease.status != status || s.lease.yielded {
			s.lease.status, s.lease.yielded = status, false
			s.later(s.sendStatus)
		}
	})
}

// Yield makes this member unready if minReady other servers of its service are
// ready, and else gives `conflict`. The next SetStatus counts either way.
func (s *Store) Yield(ctx context.Context, minReady int) error {
	var foreign int
	s.update(func() {
		s.lease.yielded = true
		_, foreign = s.countReady()
	})
	done := make(chan error, 1)
	s.propose(&call{Command: machine.Command{Op: machine.OpYield, Ref: uint64(minReady + foreign)}, done: func(r machine.Result) {
		err := s.checkYield(r.Err, minReady)
		s.later(func() { done <- err })
	}})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// sendStatus runs from the outbox, so the latest status is sent last.
func (s *Store) sendStatus() {
	s.mu.Lock()
	status := s.lease.status
	s.mu.Unlock()
	s.send(machine.Command{Op: machine.OpSetStatus, Name: string(status)})
}

// Members lists the members by name. changed is closed at the next change.
func (s *Store) Members() (members []roster.Member, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	members = s.members()
	for i, m := range members {
		if m.Status == machine.CutOff {
			members[i].State, members[i].Status = roster.Failed, ""
		}
	}
	return members, s.lease.changed
}

// membersChanged is told the name, unless a snapshot may have changed any.
func (s *Store) membersChanged(name string) {
	l := s.lease
	if l == nil {
		return
	}
	close(l.changed)
	l.changed = make(chan struct{})
	if !l.joined && l.obstacle.Value == name && name != "" {
		l.nudge()
	}
}

// Resign has this member lapse now and for good, telling its sessions.
func (s *Store) Resign() {
	s.update(func() {
		s.lease.leaving = true
		s.lapse(false)
	})
}

// Leave ends this member's run cleanly, and waits until that is in the log.
func (s *Store) Leave(ctx context.Context) error {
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
