package drain

import (
	"cmp"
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
	ErrStopping   = errors.New("the server is stopping")
	ErrDraining   = errors.New("the server is draining")
	ErrRestarting = errors.New("the server is restarting")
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

// post is send for events that mean nothing once the life cycle has ended.
func (l *Lifecycle) post(event func()) {
	_ = l.send(func() error { event(); return nil })
}

// Push puts hook on top of its layer, until remove is called. A drain that is
// under way cannot take one above App in order, and gives ErrDraining.
func (l *Lifecycle) Push(hook Hook) (remove func(), err error) {
	var pushed *entry
	err = l.send(func() error {
		if hook.Layer > App && l.goal != serve && l.goal != staySuspended {
			return ErrDraining
		}
		pushed = l.push(hook)
		return nil
	})
	return func() {
		l.post(func() {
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

// SetStandby says that the app is not to start until this server's turn comes.
func (l *Lifecycle) SetStandby(standby bool) {
	l.post(func() { l.standby = standby })
}

// SetAnnounceDelay replaces the Config's, from the next drain or stop on.
func (l *Lifecycle) SetAnnounceDelay(delay time.Duration) {
	l.post(func() { l.config.AnnounceDelay = delay })
}

// AppStarted says that there is a new app. All news of the old one came before.
func (l *Lifecycle) AppStarted() {
	l.post(func() { l.appDead = false })
}

// AppReady says that the app can take work.
func (l *Lifecycle) AppReady() {
	l.post(func() {
		if l.appDead {
			return
		}
		if l.relaunching && l.goal == serve {
			l.grant(l.resumeTimeout(nil))
		}
		l.appReady, l.relaunching = true, false
	})
}

// AppExited ends the announce delay. A Stop or a Recycle is to follow.
func (l *Lifecycle) AppExited() {
	l.post(func() {
		l.appDead = true
		if l.action != nil && l.action.entry == l.delay {
			l.action.cancel(ErrAppExited)
		} else if l.delay != nil {
			l.delay.phase = suspended
		}
	})
}

// Recycle unwinds the stack down to the app, within a budget as strict as a
// stop's, and waits for that. The state is then Starting until a new app is
// ready, when the hooks are resumed, unless it is to stay suspended. Until the
// app has gone Drain and Resume are refused, so staySuspended is asked only
// then. It must not block.
func (l *Lifecycle) Recycle(timeout *time.Duration, staySuspended func() bool) (Report, error) {
	return l.request(context.Background(), func() {
		l.staySuspended = staySuspended
		l.setGoal(recycle, l.timeout(timeout), ErrRestarting)
	})
}

// AwaitRest waits, after a Recycle, until the new app is ready and resumed.
func (l *Lifecycle) AwaitRest(ctx context.Context) (Report, error) {
	return l.request(ctx, func() {})
}

// Drained tells whether the server is suspended or on its way there, and not
// for a restart or a stop.
func (l *Lifecycle) Drained() (drained bool) {
	l.post(func() { drained = l.goal == suspend || l.goal == staySuspended })
	return drained
}

// Stop begins to unwind the whole stack; Run returns when that is done. A nil
// timeout is the configured one. During a stop, a timeout can only bring the
// end nearer.
func (l *Lifecycle) Stop(timeout *time.Duration) {
	l.post(func() { l.onStop(timeout) })
}

func (l *Lifecycle) onStop(timeout *time.Duration) {
	if l.goal != stop {
		l.setGoal(stop, l.timeout(timeout), ErrStopping)
	} else if timeout != nil && newBudget(*timeout).endsBefore(l.budget) {
		l.budget = newBudget(*timeout)
		l.rebudget()
	}
}

// Fence is a stop with no time at all, in the state Fenced from now on.
func (l *Lifecycle) Fence() {
	l.post(func() {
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
			l.setGoal(suspend, total, ErrDraining)
		} else if l.budget.spent() && l.action != nil {
			l.grant(total)
		}
	})
}

// Resume ends a drain at any point, runs the resume actions from the bottom up
// and waits for them.
func (l *Lifecycle) Resume(ctx context.Context, timeout *time.Duration) (Report, error) {
	total := l.resumeTimeout(timeout)
	return l.request(ctx, func() {
		if l.goal == serve {
			return
		}
		if l.action != nil && l.action.reaches != active {
			l.action.cancel(ErrResumed)
		}
		l.forgetDrain()
		l.setGoal(serve, total, ErrResumed)
	})
}

// request runs event and waits for the goal that it leaves to be reached.
func (l *Lifecycle) request(ctx context.Context, event func()) (Report, error) {
	reply := make(chan answer, 1)
	err := l.send(func() error {
		switch l.goal {
		case stop:
			return ErrStopping
		case recycle:
			return ErrRestarting
		default:
			event()
			l.waiters = append(l.waiters, reply)
			return nil
		}
	})
	if err != nil {
		return Report{}, err
	}
	select {
	case a := <-reply:
		return a.report, a.err
	case <-ctx.Done():
	}
	l.post(func() {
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

// setGoal turns toward goal with a fresh budget. Those who waited for the old
// goal get why.
func (l *Lifecycle) setGoal(goal goal, total time.Duration, why error) {
	l.answer(answer{err: why})
	if l.state == Running && !l.appDead && l.config.AnnounceDelay > 0 {
		l.delay = &entry{Hook: Hook{Name: "announce delay", Layer: Entrance, Suspend: announce(l.config.AnnounceDelay), Essential: true}}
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

func (l *Lifecycle) resumeTimeout(asked *time.Duration) time.Duration {
	return cmp.Or(l.timeout(asked), resumeTimeout)
}

func (l *Lifecycle) timeout(asked *time.Duration) time.Duration {
	if asked != nil {
		return *asked
	}
	return l.timeouts.Load().total
}
