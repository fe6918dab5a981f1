package hooks

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
)

// do makes an action of something that neither waits nor fails.
func do(f func()) drain.Action {
	return func(context.Context, *drain.Step) error { f(); return nil }
}

// inTurn runs actions one after another, each even if an earlier one failed.
func inTurn(actions ...drain.Action) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		var failures []error
		for _, action := range actions {
			if action == nil {
				continue
			}
			if err := action(ctx, step); err != nil && !errors.Is(errors.Join(failures...), err) {
				failures = append(failures, err)
			}
		}
		return errors.Join(failures...)
	}
}

// within bounds action by timeout, if that is positive.
func within(timeout time.Duration, action drain.Action) drain.Action {
	if timeout <= 0 {
		return action
	}
	return func(ctx context.Context, step *drain.Step) error {
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, drain.ErrHookTimeout)
		defer cancel()
		return action(ctx, step)
	}
}

// whileAppLives is for a wait that only the app can bring to its end.
func whileAppLives(slot *app.Slot, action drain.Action) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		run, err := slot.Started(ctx)
		if run == nil {
			return err
		}
		ctx, cancel := run.WhileAlive(ctx)
		defer cancel()
		return action(ctx, step)
	}
}
