package store

import (
	"context"
	"encoding/json"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// SetDetail is explained by package locks.
func (s *Store) SetDetail(detail roster.Detail) {
	text, _ := json.Marshal(detail) // plain fields
	s.update(func() {
		if s.lease != nil {
			s.lease.detail = string(text)
			s.lease.reviewDetail()
		}
	})
}

// reviewDetail has one command on its way at most. It is called at each change of
// the members, and so also once the cluster's version can carry the detail.
func (l *lease) reviewDetail() {
	if l.describing || l.refusal != nil || l.machine.Version() < 2 || l.machine.Detail(l.run) == l.detail {
		return
	}
	l.describing = true
	c := &call{Command: machine.Command{Op: machine.OpDescribe, Value: l.detail}, done: func(r machine.Result) {
		if l.describing = false; r.Err == nil {
			l.reviewDetail()
		}
	}}
	l.later(func() { l.propose(c) })
}

// RemoveMember is explained by package locks.
func (s *Store) RemoveMember(ctx context.Context, name string) error {
	if err := required("name", name); err != nil {
		return err
	}
	return s.await(ctx, &call{Command: machine.Command{Op: machine.OpRemoveMember, Name: name}})
}
