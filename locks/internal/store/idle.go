package store

import (
	"context"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// EndIdleSessions is explained by package locks.
func (s Scoped) EndIdleSessions(ctx context.Context) (cancel func(), err error) {
	var closing []*session
	var idle []string
	var end machine.Command
	outside := false
	s.update(func() {
		outside = s.outside()
		for _, own := range s.sessions.byID {
			if own.end == nil || !s.Scope.covers(own.scope) {
				continue
			}
			own.closing, closing = true, append(closing, own)
			if own.txs == 0 {
				idle = append(idle, own.id)
			}
		}
		slices.Sort(idle)
		end = s.sessions.ending(drained, idle...)
	})
	cancel = func() {
		s.update(func() {
			for _, own := range closing {
				own.closing = false
			}
		})
	}
	switch {
	case outside: // where no transaction is under way
		err = s.EndInteractiveSessions(ctx)
	case len(idle) > 0:
		err = s.await(ctx, &call{Command: end})
	}
	return cancel, err
}

func (t *sessionTable) endIfIdle(own *session) {
	if own.closing && own.txs == 0 && t.byID[own.id] == own {
		t.sendLater(t.ending(drained, own.id))
	}
}
