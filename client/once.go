package client

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// OncePer runs job under the lock key, unless somebody in the cluster has claimed
// the present period of key: it then returns false at once. A job that fails has
// used its period. One that could not get the lock has not.
//
// The job's context ends if the lock is lost, and the error is then LockLost.
func (s *Session) OncePer(ctx context.Context, key string, period time.Duration, o LockOptions, job func(context.Context, *Lock) error) (ran bool, err error) {
	var claim wire.Once
	giveBack := func(context.Context) error {
		if !claim.Claimed {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), undoTimeout)
		defer cancel()
		return s.client.Map(wire.OnceMap).Delete(ctx, key, IfVersion(claim.Version))
	}
	r := newRequest("once/claim").text("key", key).duration("period", period).then(decoding(func(reply wire.Once) { claim = reply }))
	if _, err := s.client.link.callOrUndo(ctx, r, ifTaken(giveBack)); err != nil || !claim.Claimed {
		return false, err
	}
	lock, err := s.Acquire(ctx, key, o)
	if err != nil {
		_ = giveBack(ctx) // or else the period passes without a run
		return false, err
	}
	// Only the release proves that the lock was held to the end.
	defer func() { err = errors.Join(err, lock.Release(context.WithoutCancel(ctx))) }()
	held, cancel := wait.Until(ctx, lock.Lost(), LockLost)
	defer cancel()
	return true, job(held, lock)
}
