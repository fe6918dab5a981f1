package jvm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// listTime is what a JVM gets to name all its work, or to cancel some.
const listTime = 2 * time.Second

func (s *Set) askForAll(ctx context.Context) reading {
	s.listings.Add(1)
	defer s.listings.Add(-1)
	return s.ask(ctx, listTime)
}

// List is Status with all work named, cancelled or not.
func (s *Set) List() Status {
	if s == nil {
		return Status{}
	}
	r := s.askForAll(context.Background())
	return Status{Work: append(r.work, r.cancelled...), Unknown: r.whyUnknown()}
}

// Cancel has a JVM give up one piece of work, with all else that its thread has, and interrupt that thread.
func (s *Set) Cancel(ctx context.Context, pid, number uint64) (_ Work, found bool, err error) {
	all := s.List().Work
	is := func(w Work) bool { return w.PID == pid && w.Number == number && w.Count == 0 }
	i := slices.IndexFunc(all, is)
	if i < 0 {
		return Work{}, false, nil
	}
	s.mu.Lock()
	j := s.jvms[int(pid)]
	s.mu.Unlock()
	if j != nil {
		_, _ = fmt.Fprintf(j.conn, "cancel id=%d\n", number) // the next answer tells
	}
	if slices.ContainsFunc(s.askForAll(ctx).work, is) {
		err = wire.Errorf(wire.Unavailable, "%s does not answer; it cancels the work if it does", nameJVM(int(pid)))
	}
	return all[i], true, err
}
