package drain

import (
	"cmp"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

const progressInterval = 5 * time.Second

// Config is a Lifecycle's settings.
type Config struct {
	// Timeout is the budget of a drain, resume or stop that names none.
	// Negative waits for ever; 0 does not wait.
	Timeout time.Duration
	// CleanupTimeout is the Cleanup layer's own budget.
	CleanupTimeout time.Duration
	// AnnounceDelay is how long the server keeps serving between the two passes.
	AnnounceDelay time.Duration
	// StartSuspended rests in Suspended, not Running, once the app is ready.
	// The hooks' Suspend actions are left for the first drain or stop.
	StartSuspended bool
	// Observe, unless nil, hears each change of state and each line of progress, on
	// the goroutine that owns the state. It must not block.
	Observe func(Status)
	// Tally, unless nil, hears of each action that has ended or was skipped, on
	// the same terms.
	Tally func(Turn)
	// Log defaults to slog's default logger.
	Log *slog.Logger
}

// goal is where the life cycle is heading.
type goal int

const (
	serve         goal = iota
	staySuspended      // started suspended, and not asked for anything since
	suspend            // a drain
	recycle            // the first half of a restart
	stop
)

// phase is how far a hook has been unwound.
type phase int

const (
	active      phase = iota
	needsResume       // neither active nor unwound: it needs its Resume, or both passes
	announced
	suspended
)

type entry struct {
	Hook
	phase   phase
	removed bool // kept only for the report
	outcome
}

// A Lifecycle owns a server's state. Its methods may be called from any
// goroutine; they become events for the one that is in Run.
type Lifecycle struct {
	config   Config
	events   chan func()
	done     chan struct{}
	view     atomic.Pointer[view]
	timeouts atomic.Pointer[timeouts]

	// The rest belongs to the goroutine in Run.
	state       State
	goal        goal
	stack       []*entry // bottom first
	delay       *entry   // the announce delay, if this drain has one
	action      *action  // the one that is running
	replacement func()   // of hooks, put off until they are resumed
	appReady    bool
	appDead     bool
	standby     bool
	// relaunching says that resume actions wait for a new app to be ready.
	relaunching   bool
	staySuspended func() bool // after a recycle
	granted       budget      // as it was asked for, for the report
	budget        budget      // in force, but for the Cleanup layer
	cleanup       budget
	began         time.Time
	waiters       []chan answer
	progress      *time.Timer
	deadline      *time.Timer
}

// New returns a Lifecycle in state Starting, with hooks pushed in order.
func New(config Config, hooks ...Hook) *Lifecycle {
	config.Log = cmp.Or(config.Log, slog.Default())
	if config.Observe == nil {
		config.Observe = func(Status) {}
	}
	l := &Lifecycle{
		config:   config,
		events:   make(chan func()),
		done:     make(chan struct{}),
		state:    Starting,
		progress: stoppedTimer(),
		deadline: stoppedTimer(),
	}
	l.timeouts.Store(&timeouts{config.Timeout, config.CleanupTimeout})
	if config.StartSuspended {
		l.goal, l.relaunching = staySuspended, true
	}
	for _, hook := range hooks {
		l.push(hook)
	}
	l.publish()
	return l
}

func stoppedTimer() *time.Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return t
}

// Run owns the state until a stop has unwound the whole stack.
func (l *Lifecycle) Run() Report {
	defer close(l.done)
	for !l.advance() {
		var finished <-chan error
		var waiting <-chan struct{}
		if l.action != nil {
			finished, waiting = l.action.finished, l.action.step.waiting
		}
		select {
		case event := <-l.events:
			event()
		case err := <-finished:
			l.finishAction(err)
		case <-waiting:
			l.logProgress()
		case <-l.progress.C:
			l.logProgress()
		case <-l.deadline.C:
			l.enforceDeadlines()
		}
	}
	return l.report(l.unwinding(Last), suspended)
}

// advance starts the next action toward the goal, unless one is running, and
// tells whether the stop is complete.
func (l *Lifecycle) advance() (stopped bool) {
	for l.action == nil {
		switch {
		case l.goal == serve || l.goal == staySuspended:
			if !l.resumeNext() {
				l.enterIdleState()
				l.replaceIfResumed()
				return false
			}
		case l.unwindNext():
		case l.goal == stop:
			return true
		case l.goal == recycle:
			l.relaunch()
		default:
			l.setState(Suspended)
			l.answer(answer{report: l.report(l.unwinding(InFlight), suspended)})
			return false
		}
	}
	return false
}

func (l *Lifecycle) resumeNext() bool {
	i := slices.IndexFunc(l.stack, func(e *entry) bool { return e.phase != active })
	if i < 0 || l.goal == staySuspended {
		return false
	}
	e := l.stack[i]
	// A starting app needs transactions; the user's actions need the app.
	if l.relaunching && (!e.Essential || e.Layer == Entrance) {
		return false
	}
	l.startAction(e, e.Resume, active)
	return true
}

// enterIdleState rests in the state that a server has when no drain is wanted.
func (l *Lifecycle) enterIdleState() {
	switch {
	case l.standby:
		l.setState(Standby)
	case !l.appReady:
		l.setState(Starting)
	case l.goal == staySuspended:
		l.setState(Suspended)
	default:
		l.setState(Running)
	}
	if len(l.waiters) > 0 && !l.relaunching {
		l.answer(answer{report: l.report(l.above(InFlight), active)})
	}
}

// relaunch ends a recycle: the app has gone, and a new one is expected.
func (l *Lifecycle) relaunch() {
	unwound := l.report(l.unwinding(App), suspended)
	l.forgetDrain()
	l.goal, l.relaunching, l.appReady, l.appDead = serve, true, false, true
	if l.staySuspended() {
		l.goal = staySuspended
	}
	l.budget = budget{}
	l.setState(Starting)
	l.answer(answer{report: unwound})
}

// forgetDrain leaves each hook needing its Resume, or else both passes again,
// since what its Suspend achieved is no longer in any report.
func (l *Lifecycle) forgetDrain() {
	l.stack = slices.DeleteFunc(l.stack, func(e *entry) bool { return e.removed })
	for _, e := range l.stack {
		e.outcome = outcome{}
		if e.phase = min(e.phase, needsResume); e.Layer < InFlight {
			e.phase = active
		}
	}
	l.delay = nil
}

// unwindNext starts the next action of a drain or stop, if there is one.
func (l *Lifecycle) unwindNext() bool {
	for _, e := range slices.Backward(l.above(InFlight)) {
		if e.phase < announced {
			l.setState(PreSuspend)
			e.outcome = outcome{}
			l.startAction(e, e.PreSuspend, announced)
			return true
		}
	}
	floor := map[goal]Layer{suspend: InFlight, recycle: App, stop: Last}[l.goal]
	for _, e := range l.unwinding(floor) {
		if e.phase == suspended {
			continue
		}
		switch {
		case e == l.delay:
			l.setState(PreSuspend)
		case e.Layer >= InFlight:
			l.setState(Suspending)
		default:
			l.setState(Stopping)
		}
		if e.Layer == Cleanup && !l.cleanup.limited() {
			l.cleanup = newBudget(l.timeouts.Load().cleanup)
		}
		l.startAction(e, e.Suspend, suspended)
		return true
	}
	return false
}

func (l *Lifecycle) push(hook Hook) *entry {
	e := &entry{Hook: hook}
	if l.goal == staySuspended && hook.Layer >= InFlight {
		e.phase = needsResume
	}
	l.stack = slices.Insert(l.stack, len(l.stack)-len(l.above(hook.Layer+1)), e)
	return e
}

// above returns the entries of floor and the layers over it, bottom first.
func (l *Lifecycle) above(floor Layer) []*entry {
	i := slices.IndexFunc(l.stack, func(e *entry) bool { return e.Layer >= floor })
	if i < 0 {
		return nil
	}
	return l.stack[i:]
}

// unwinding returns the second pass down to floor, in the order that it runs.
func (l *Lifecycle) unwinding(floor Layer) []*entry {
	entries := slices.Clone(l.above(floor))
	if l.delay != nil {
		entries = append(entries, l.delay)
	}
	slices.Reverse(entries)
	return entries
}
