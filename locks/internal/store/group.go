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
		changed, over, refusal := l.membersChanged.Next(), l.lastRun, s.refusal
		vacant := s.machine.MayGoLive(s.run, l.Profile.Group)
		s.mu.Unlock()
		if over && refusal != nil {
			return refusal
		}
		if vacant && refusal == nil && l.claimLive(ctx) {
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
func (l *lease) claimLive(ctx context.Context) bool {
	err := l.awaitThrough(ctx, &call{Command: machine.Command{Op: machine.OpGoLive}}, func(err error) error {
		l.wasLive = l.wasLive || err == nil
		return err
	})
	return err == nil
}

// StepDown is explained by package locks.
func (s *Store) StepDown(ctx context.Context) error {
	return s.await(ctx, &call{Command: machine.Command{Op: machine.OpStepDown}})
}

// unusedBackup reports whether this is a backup that has never had a session.
// Like a locator, it can join again however its lease ended.
func (l *lease) unusedBackup() bool {
	return l.Profile.Group != "" && !l.wasLive && l.ids.Load() == 0
}

// adopted tracks a durable session that the machine has given to this run.
func (t *sessionTable) adopted(e *machine.Event) {
	t.timedOut.remove(e.Session)
	own := &session{id: e.Session, name: e.Name, stream: t.plain, ttl: time.Duration(e.Ref)}
	t.unattached.add("", own.id)
	t.unattached.add(own.name, own.id)
	t.track(own)
}

// unlist takes a session out of unattached, if it is there.
func (t *sessionTable) unlist(own *session) {
	t.unattached.remove("", own.id)
	t.unattached.remove(own.name, own.id)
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
		for id := range s.sessions.unattached[r.Name] {
			if !s.sessions.timedOut.has(id) && !from.stream.closed {
				ids = append(ids, id)
			}
		}
		adoptedSessions := s.machine.AdoptedSessions(ids)
		for _, adopted := range adoptedSessions {
			s.sessions.attach(s.sessions.byID[adopted.Session], from.stream, adopted.Interactive)
		}
		return map[string]any{"sessions": adoptedSessions}, nil
	})
	return nil
}

func (t *sessionTable) attach(own *session, to *Stream, interactive bool) {
	delete(own.stream.sessions, own.id)
	if own.stream = to; to != t.plain {
		t.unlist(own)
	}
	to.sessions[own.id] = struct{}{}
	own.deadline = time.Now().Add(own.ttl)
	if interactive && own.end == nil {
		t.later(func() { t.readmit(own) })
	}
}

// readmit has drains wait for an interactive session again, unless one has begun.
func (t *sessionTable) readmit(own *session) {
	end, ok := t.config.Admit("session", own.id)
	if !ok {
		return
	}
	t.update(func() {
		if t.byID[own.id] == own && own.end == nil {
			own.end = end
		} else {
			t.later(func() { end(machine.Parked) })
		}
	})
}
