package drain

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// An action is one Action while it runs. There is at most one.
type action struct {
	entry    *entry
	reaches  phase
	step     *Step
	started  time.Time
	limit    budget // from the hook's Timeout or Share
	ctx      context.Context
	cancel   context.CancelCauseFunc
	finished chan error
}

// startAction moves e to phase reaches, by running do if there is one and
// there is time.
func (l *Lifecycle) startAction(e *entry, do Action, reaches phase) {
	if do == nil {
		e.phase = reaches
		return
	}
	if l.outOfTime(e) && !e.Essential {
		l.config.Log.Warn("hook skipped: no time is left", "hook", e.Name)
		e.phase = reaches
		e.note(Skipped, ErrOutOfTime)
		l.tally(e, Skipped, new(Step))
		return
	}
	a := &action{entry: e, reaches: reaches, started: time.Now(), finished: make(chan error, 1)}
	a.ctx, a.cancel = context.WithCancelCause(context.Background())
	a.step = &Step{waiting: make(chan struct{}, 1), timeLeft: l.TimeLeft, stopsApp: func() bool { return l.view.Load().goal >= recycle }}
	if e.Limits != nil {
		e.Timeout, e.Share = e.Limits()
	}
	if e.Timeout > 0 {
		a.limit = newBudget(e.Timeout)
	}
	l.action = a
	l.rebudget()
	go func() { a.finished <- do(a.ctx, a.step) }()
}

func (l *Lifecycle) finishAction(err error) {
	a, e := l.action, l.action.entry
	interrupted := errors.Is(context.Cause(a.ctx), ErrResumed)
	a.cancel(nil)
	l.action = nil
	l.progress.Stop()
	l.deadline.Stop()
	l.publish()
	if interrupted {
		// It runs again if another drain comes before its turn to be resumed.
		e.phase = needsResume
		return
	}
	e.phase = a.reaches
	e.took += time.Since(a.started)
	e.finished += a.step.finished
	e.cancelled += a.step.cancelled
	e.abandoned = append(e.abandoned, a.step.abandoned...)
	e.note(resultOf(err), err)
	l.tally(e, resultOf(err), a.step)
	if err != nil {
		l.config.Log.Warn("hook did not finish", "hook", e.Name, "result", resultOf(err), "error", err)
	}
}

func (l *Lifecycle) budgetOf(e *entry) budget {
	if e.Layer == Cleanup {
		return l.cleanup
	}
	return l.budget
}

// outOfTime tells whether e's waits must end. A plain drain outlasts its budget.
func (l *Lifecycle) outOfTime(e *entry) bool { return l.goal != suspend && l.budgetOf(e).spent() }

// rebudget brings the running action in line with the budget, which may be new.
func (l *Lifecycle) rebudget() {
	if a := l.action; a != nil && a.entry.Share > 0 && a.reaches == suspended {
		a.limit = budget{}
		if left := l.budget.left(); left > 0 {
			a.limit = newBudget(time.Duration(float64(left) * a.entry.Share))
		}
	}
	l.publish()
	l.enforceDeadlines()
}

// enforceDeadlines ends the running action if its time is up, and otherwise
// sets the timer for when it will be.
func (l *Lifecycle) enforceDeadlines() {
	l.deadline.Stop()
	a := l.action
	switch {
	case a == nil:
	case l.outOfTime(a.entry):
		a.cancel(ErrOutOfTime)
	case a.limit.spent():
		a.cancel(ErrHookTimeout)
	case l.goal != suspend && l.budgetOf(a.entry).endsBefore(a.limit):
		l.deadline.Reset(l.budgetOf(a.entry).left())
	case a.limit.limited():
		l.deadline.Reset(a.limit.left())
	}
}

// announce is the pause between the passes, in which balancers notice that
// readiness has failed.
func announce(delay time.Duration) Action {
	return func(ctx context.Context, step *Step) error {
		if ctx.Err() == nil {
			step.WaitForOne("balancers to notice, for " + delay.String())
		}
		// Cutting the delay short loses no admitted work, so it is no failure.
		wait.Sleep(ctx, delay)
		return nil
	}
}
