package store

import (
	"context"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// noticeTime is how long a holder that has outlived the app gets to stop.
const noticeTime = time.Second

// warnHolders tells holders that are still connected, such as a lock command,
// that their locks are lost, and waits for them to hang up. Otherwise a waiter
// on another member would hear of the grant as soon as they of the loss.
func (t *sessionTable) warnHolders(ctx context.Context, scope *Scope, reason string) {
	var ends []<-chan struct{}
	told := map[*session][]uint64{}
	t.update(func() {
		for _, e := range t.machine.Losses(t.run, reason) {
			if own := t.byID[e.Session]; own != nil && scope.covers(own.scope) && own.stream != t.plain && !own.stream.closed {
				t.tellLockLost(&e)
				told[own] = append(told[own], e.Token)
			}
		}
		// Only now, since the events of one batch share a token.
		for own, tokens := range told {
			own.notified = slices.Concat(own.notified, tokens)
			slices.Sort(own.notified)
			ends = append(ends, own.ended.Next())
		}
	})
	ctx, cancel := partOf(ctx, noticeTime)
	defer cancel()
	for _, ended := range ends {
		wait.For(ctx, ended)
	}
}

// partOf ends after limit, or sooner to keep half of ctx's time for leaving.
func partOf(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, limit)
}

func (t *sessionTable) tellLockLost(e *machine.Event) {
	own := t.byID[e.Session]
	if own == nil {
		return
	}
	if _, told := slices.BinarySearch(own.notified, e.Token); told {
		return
	}
	if own.tellLost(e); own.covers[e.Keys[0]] != nil {
		own.covers[e.Keys[0]].lose(e.Reason)
	}
}

func (own *session) tellLost(e *machine.Event) {
	event := lockLostEvent{Session: e.Session, Keys: e.Keys, Token: e.Token, Reason: e.Reason}
	if len(e.Keys) == 1 {
		event.Subject, event.Keys = machine.SubjectOf(e.Keys[0]), nil
	}
	own.stream.tell("lock_lost", event)
}

type lockLostEvent struct {
	Session string `json:"session"`
	machine.Subject
	Keys   []string `json:"keys,omitempty"`
	Token  uint64   `json:"token"`
	Reason string   `json:"reason"`
}

// tellAllLost tells each session of all the locks that m has for it.
func (t *sessionTable) tellAllLost(m *machine.Machine, reason string) {
	for _, e := range m.Losses(t.run, reason) {
		t.tellLockLost(&e)
	}
}
