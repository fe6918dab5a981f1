package drain

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// resumeTimeout bounds a resume when the timeout is 0: not waiting makes
	// sense for a stop, but would leave the app paused for good.
	resumeTimeout = 20 * time.Second
	// instant is how long a drain with no budget gets to find that there is
	// nothing to wait for.
	instant = 100 * time.Millisecond
)

// Why a request to the life cycle was not carried out.
var (
	ErrStopping = errors.New("the server is stopping")
	ErrDraining = errors.New("the server is draining")
)

// answer ends the wait of a Drain or Resume call.
type answer struct {
	report Report
	err    error
}

// send runs event on the owning goroutine and waits for it.
func (l *Lifecycle) send(event func() error) error {
	result := make(chan error, 1)
	select {
	case l.events <- func() { result <- event() }:
		return <-result
	case <-l.done:
		return ErrStopping
	}
}

// tell is send for events that mean nothing once the life cycle has ended.
func (l *Lifecycle) tell(event func()) {
	_ = l.send(func() error { event(); return nil })
}

// Push puts hook on top of its layer, until remove is called. A drain that is
// under way cannot take it in order, and gives ErrDraining.
func (l *Lifecycle) Push(hook Hook) (remove func(), err error) {
	var pushed *entry
	err = l.send(func() error {
		if l.goal == suspend || l.goal == stop {
			return ErrDraining
		}
		pushed = l.push(hook)
		return nil
	})
	return func() {
		l.tell(func() {
			// One whose turn has begun stays, for the report.
			running := l.action != nil && l.action.entry == pushed
			if pushed.result == "" && !running || l.goal == serve {
				l.stack = slices.DeleteFunc(l.stack, func(e *entry) bool { return e == pushed })
			} else {
				pushed.Hook = Hook{Name: pushed.Name, Layer: pushed.Layer}
				pushed.removed = true
			}
		})
	}, err
}

// AppReady says that the app can take work.
func (l *Lifecycle) AppReady() {
	l.tell(func() { l.appReady = true })
}

// AppExited begins a stop, if none has begun, and ends the announce delay. It
// must be called at most once.
func (l *Lifecycle) AppExited() {
	l.tell(func() {
		close(l.appGone)
		l.onStop(nil)
	})
}

// Stop begins to unwind the whole stack; Run returns when that is done. A nil
// timeout is the configured one. During a stop, a timeout can only bring the
// end nearer.
func (l *Lifecycle) Stop(timeout *time.Duration) {
	l.tell(func() { l.onStop(timeout) })
}

func (l *Lifecycle) onStop(timeout *time.Duration) {
	if l.goal != stop {
		l.head(stop, l.timeout(timeout), ErrStopping)
	} else if timeout != nil && !l.cleaning && newBudget(*timeout).endsBefore(l.budget) {
		l.budget = newBudget(*timeout)
		l.rebudget()
	}
}

// Fence is a stop with no time at all, in the state Fenced from now on.
func (l *Lifecycle) Fence() {
	l.tell(func() {
		l.setState(Fenced)
		l.onStop(new(time.Duration))
	})
}

// Drain unwinds the hooks above the app and waits until the state is
// Suspended. If the timeout passes first it returns the report so far, and the
// drain goes on; so it does if ctx ends. A resume gives ErrResumed, and a stop
// ErrStopping.
func (l *Lifecycle) Drain(ctx context.Context, timeout *time.Duration) (Report, error) {
	total := l.timeout(timeout)
	if total >= 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, max(total, instant), ErrOutOfTime)
		defer cancel()
	}
	return l.request(ctx, func() {
		if l.goal != suspend {
			l.head(suspend, total, ErrDraining)
		} else if l.budget.spent() && l.action != nil {
			l.grant(total)
		}
	})
}

// Resume ends a drain at any point, runs the resume actions from the bottom up
// and waits for them.
func (l *Lifecycle) Resume(ctx context.Context, timeout *time.Duration) (Report, error) {
	total := l.timeout(timeout)
	if total == 0 {
		total = resumeTimeout
	}
	return l.request(ctx, func() {
		if l.goal == serve {
			return
		}
		if l.action != nil && l.action.reaches != active {
			l.action.cancel(ErrResumed)
		}
		l.stack = slices.DeleteFunc(l.stack, func(e *entry) bool { return e.removed })
		for _, e := range l.above(InFlight) {
			e.outcome = outcome{}
			// Its Suspend may have been reported with a drain that is now
			// forgotten, so the next drain has to run it again.
			e.phase = min(e.phase, held)
		}
		l.delay = nil
		l.head(serve, total, ErrResumed)
	})
}

// request runs event and waits for the goal that it leaves to be reached.
func (l *Lifecycle) request(ctx context.Context, event func()) (Report, error) {
	reply := make(chan answer, 1)
	err := l.send(func() error {
		if l.goal == stop {
			return ErrStopping
		}
		event()
		l.waiters = append(l.waiters, reply)
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	select {
	case a := <-reply:
		return a.report, a.err
	case <-ctx.Done():
	}
	l.tell(func() {
		if i := slices.Index(l.waiters, reply); i >= 0 {
			l.waiters = slices.Delete(l.waiters, i, i+1)
			if err := context.Cause(ctx); errors.Is(err, ErrOutOfTime) {
				reply <- answer{report: l.report(l.unwinding(InFlight), suspended)}
			} else {
				reply <- answer{err: err}
			}
		}
	})
	a := <-reply
	return a.report, a.err
}

// head turns toward goal with a fresh budget. Those who waited for the old
// goal get why.
func (l *Lifecycle) head(goal goal, total time.Duration, why error) {
	l.answer(answer{err: why})
	if l.state == Running && l.config.AnnounceDelay > 0 {
		l.delay = &entry{Hook: Hook{Name: "announce delay", Layer: Entrance, Suspend: l.announce, Essential: true}}
	}
	l.goal = goal
	l.grant(total)
}

func (l *Lifecycle) grant(total time.Duration) {
	l.began = time.Now()
	l.granted = newBudget(total)
	l.budget = l.granted
	l.rebudget()
}

func (l *Lifecycle) answer(a answer) {
	for _, waiter := range l.waiters {
		waiter <- a
	}
	l.waiters = nil
}

func (l *Lifecycle) timeout(asked *time.Duration) time.Duration {
	if asked != nil {
		return *asked
	}
	return l.config.Timeout
}
