package client

import (
	"context"
	"time"
)

// undoTimeout is how long a cancelled call waits to see its effect undone.
const undoTimeout = time.Second

// callOrUndo is call for a request that takes something. If ctx ends first,
// abandon gets the outcome that is still to come, and must give back what was
// taken. It goes on in the background if the supervisor is slow.
func (l *link) callOrUndo(ctx context.Context, r *request, abandon func(outcome <-chan error)) (abandoned bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	l.send(r)
	answered, err := l.await(ctx, r)
	if answered {
		return false, err
	}
	undone := make(chan struct{})
	go func() {
		defer close(undone)
		abandon(r.outcome)
	}()
	select {
	case <-undone:
	case <-time.After(undoTimeout):
	}
	return true, err
}

// ifTaken makes an abandon function of undo.
func ifTaken(undo func(context.Context) error) func(<-chan error) {
	return func(outcome <-chan error) {
		if <-outcome == nil {
			_ = undo(context.Background()) // it fails only if there is nothing left to undo
		}
	}
}
