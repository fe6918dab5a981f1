package drain

import (
	"fmt"
	"time"
)

// State is where a server is in its life cycle. The values are public contract.
type State string

// The states.
const (
	Starting   State = "starting"
	Standby    State = "standby"
	Running    State = "running"
	PreSuspend State = "pre-suspend"
	Suspending State = "suspending"
	Suspended  State = "suspended"
	Stopping   State = "stopping"
	Fenced     State = "fenced"
)

// Status is the life cycle at one moment.
type Status struct {
	State      State    `json:"state"`
	WaitingFor *Waiting `json:"waiting_for"`
}

// Waiting says what holds a drain up.
type Waiting struct {
	Hook  string `json:"hook"`
	Count int    `json:"count"`
	Text  string `json:"text"`
}

// view is what the owner publishes for other goroutines, so that a status
// never waits its turn behind an event.
type view struct {
	state  State
	goal   goal
	hook   string
	step   *Step
	budget budget
	limit  budget // of the running action alone
}

// Status may be called from any goroutine, and never waits for a hook.
func (l *Lifecycle) Status() Status {
	v := l.view.Load()
	return Status{State: v.state, WaitingFor: v.waiting()}
}

// State is Status().State, without the cost of describing a wait.
func (l *Lifecycle) State() State { return l.view.Load().state }

func (v *view) timeLeft() time.Duration {
	if v.limit.endsBefore(v.budget) || v.budget.spent() && v.limit.limited() {
		return v.limit.left()
	}
	return v.budget.left()
}

func (v *view) waiting() *Waiting {
	if v.step == nil {
		return nil
	}
	describe := v.step.description()
	if describe == nil {
		return nil
	}
	count, what := describe()
	if what == "" {
		return nil
	}
	clock := "no time limit"
	if left := v.timeLeft(); left > 0 {
		clock = fmt.Sprintf("%s left", roughly(left))
	} else if left == 0 {
		clock = "past the timeout"
	}
	return &Waiting{Hook: v.hook, Count: count, Text: fmt.Sprintf("waiting for %s; %s", what, clock)}
}

func (l *Lifecycle) publish() {
	v := &view{state: l.state, goal: l.goal, budget: l.budget}
	if a := l.action; a != nil {
		v.hook, v.step, v.limit, v.budget = a.entry.Name, a.step, a.limit, l.budgetOf(a.entry)
	}
	l.view.Store(v)
}

func (l *Lifecycle) setState(state State) {
	if state == l.state || l.state == Fenced {
		return
	}
	l.state = state
	l.publish()
	l.config.Log.Info("state changed", "state", state)
	l.config.Observe(Status{State: state})
}

func (l *Lifecycle) logProgress() {
	status := l.Status()
	if w := status.WaitingFor; w != nil {
		l.config.Log.Info(w.Text, "hook", w.Hook)
		l.config.Observe(status)
	}
	l.progress.Reset(progressInterval)
}

// TimeLeft is what Step.TimeLeft gives the action that is running. It is
// negative when there is none.
func (l *Lifecycle) TimeLeft() time.Duration {
	if v := l.view.Load(); v.step != nil {
		return v.timeLeft()
	}
	return -1
}
