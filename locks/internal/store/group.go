package store

import (
	"context"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// AwaitLive is explained by package locks.
func (s *Store) AwaitLive(ctx context.Context) error {
	l := s.lease
	if l == nil || l.Profile.Group == "" {
		return wire.Errorf(wire.Invalid, "member %q is in no standby group", s.config.Member)
	}
	// A rejoin ends with no change of members.
	retry := time.NewTicker(l.Lease / renewalsPerLease)
	defer retry.Stop()
	for ctx.Err() == nil {
		s.mu.Lock()
		changed, over, refusal := l.changed, l.over, s.refusal
		vacant := s.machine.MayGoLive(s.run, l.Profile.Group)
		s.mu.Unlock()
		if over && refusal != nil {
			return refusal
		}
		if vacant && refusal == nil && s.claimLive(ctx) {
			return nil
		}
		select {
		case <-changed:
		case <-retry.C:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// claimLive reports whether this run is live. A run that lapses with a claim
// under way never acts on it, and its successor ends it.
func (s *Store) claimLive(ctx context.Context) bool {
	won := make(chan bool, 1)
	s.propose(&call{Command: machine.Command{Op: machine.OpGoLive}, done: func(r machine.Result) {
		s.lease.wasLive = s.lease.wasLive || r.Err == nil
		s.later(func() { won <- r.Err == nil })
	}})
	select {
	case live := <-won:
		return live
	case <-ctx.Done():
		return false
	}
}

// StepDown is explained by package locks.
func (s *Store) StepDown(ctx context.Context) error {
	return s.await(ctx, &call{Command: machine.Command{Op: machine.OpStepDown}})
}

// unusedBackup reports whether this is a backup that has never had a session.
// Like a locator, it can join again however its lease ended.
func (s *Store) unusedBackup() bool {
	return s.lease.Profile.Group != "" && !s.lease.wasLive && s.ids.Load() == 0
}

// adopted tracks a durable session that the machine has given to this run.
func (s *Store) adopted(e *machine.Event) {
	s.timedOut.remove(e.Session)
	own := &session{id: e.Session, name: e.Name, stream: s.plain, ttl: time.Duration(e.Ref)}
	s.vacancies.add(own)
	s.track(own)
}

// vacancies are the sessions that this member has adopted and no stream has, by
// their name. All are also under the empty one.
type vacancies map[string]map[string]struct{}

func (v vacancies) add(own *session) {
	for _, name := range [...]string{"", own.name} {
		if v[name] == nil {
			v[name] = map[string]struct{}{}
		}
		v[name][own.id] = struct{}{}
	}
}

func (v vacancies) remove(own *session) {
	for _, name := range [...]string{"", own.name} {
		if delete(v[name], own.id); len(v[name]) == 0 {
			delete(v, name)
		}
	}
}

type adoptRequest struct {
	Name string `json:"name"`
}

// adopt lists the vacant sessions, and attaches them to the caller's stream if
// it has one. Over plain HTTP they stay vacant, so a lost reply costs nothing.
func (s *Store) adopt(from caller, r *adoptRequest) error {
	if err := optional("name", r.Name); err != nil {
		return err
	}
	s.read(from.reply, func() (any, error) {
		var ids []string
		for id := range s.vacancies[r.Name] {
			if !s.timedOut.has(id) && !from.stream.closed {
				ids = append(ids, id)
			}
		}
		legacies := s.machine.Legacies(ids)
		for _, legacy := range legacies {
			s.attach(s.sessions[legacy.Session], from.stream, legacy.Interactive)
		}
		return map[string]any{"sessions": legacies}, nil
	})
	return nil
}

func (s *Store) attach(own *session, to *Stream, interactive bool) {
	delete(own.stream.sessions, own.id)
	if own.stream = to; to != s.plain {
		s.vacancies.remove(own)
	}
	to.sessions[own.id] = struct{}{}
	own.deadline = time.Now().Add(own.ttl)
	if interactive && own.end == nil {
		s.later(func() { s.readmit(own) })
	}
}

// readmit has drains wait for an interactive session again, unless one has begun.
func (s *Store) readmit(own *session) {
	end, ok := s.config.Admit("session", own.id)
	if !ok {
		return
	}
	s.update(func() {
		if s.sessions[own.id] == own && own.end == nil {
			own.end = end
		} else {
			s.later(func() { end(machine.Parked) })
		}
	})
}
