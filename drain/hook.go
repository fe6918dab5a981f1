// Package drain is a server's life cycle: a stack of hooks that is unwound
// last in, first out within one time budget, and the report of how that went.
package drain

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// A Layer is a hook's place in the stack. Within a layer, the hook pushed last
// is unwound first.
type Layer int

// The layers, from the bottom up. A drain unwinds those above App, a restart App
// too, and a stop all.
const (
	Last     Layer = iota // waits for work that needs no app, with what is left of the budget
	Cleanup               // what is given up after the app has gone; has a budget of its own
	App                   // stops the process tree
	InFlight              // waits for work that was admitted
	Entrance              // turns new work away
)

// An Action is one phase of a hook. It must return soon after ctx ends, with
// context.Cause(ctx) if it did not get to finish.
type Action func(ctx context.Context, step *Step) error

// A Hook is one entry of the stack. Any of its actions may be nil.
type Hook struct {
	Name                        string
	Layer                       Layer
	PreSuspend, Suspend, Resume Action

	// Timeout, if positive, bounds each action.
	Timeout time.Duration
	// Share, if positive, bounds Suspend to that fraction of what is left of
	// the budget.
	Share float64
	// Limits, unless nil, gives Timeout and Share as each action begins.
	Limits func() (timeout time.Duration, share float64)
	// Replaceable hooks are those that Lifecycle.Replace takes away.
	Replaceable bool
	// Essential actions are not skipped when the budget has run out. They run
	// with a context that has already ended.
	Essential bool
	// OmitIdle leaves the hook out of a report to which it adds nothing.
	OmitIdle bool
}

// Why an action's context ends, and what an action may return to be reported
// as something other than failed.
var (
	ErrOutOfTime   = errors.New("the time budget ran out")
	ErrHookTimeout = errors.New("the hook's own timeout passed")
	ErrResumed     = errors.New("the server was resumed")
	ErrAppExited   = errors.New("the app has exited")
	ErrKilled      = errors.New("the app had to be killed")
)

// A Step is how a running action learns its time and tells what it is doing.
type Step struct {
	timeLeft func() time.Duration
	stopsApp func() bool
	waiting  chan struct{} // nudges the life cycle to log a new wait

	mu        sync.Mutex
	describe  func() (count int, text string)
	finished  int
	cancelled int
	abandoned []Work
}

// TimeLeft is how long the action may still take. Negative means no limit.
func (s *Step) TimeLeft() time.Duration { return s.timeLeft() }

// StopsApp tells whether the unwinding goes on to the App layer, as that of a plain drain does not.
func (s *Step) StopsApp() bool { return s.stopsApp != nil && s.stopsApp() }

// WaitFor says what the action now waits for. Until the action returns,
// describe is called from other goroutines, for a phrase that follows "waiting
// for", such as "3 requests on :8080".
func (s *Step) WaitFor(describe func() (count int, text string)) {
	s.mu.Lock()
	s.describe = describe
	s.mu.Unlock()
	wait.Wake(s.waiting)
}

// WaitForOne is WaitFor with a phrase that does not change.
func (s *Step) WaitForOne(text string) {
	s.WaitFor(func() (int, string) { return 1, text })
}

// Finished adds n to the work that the report counts as finished.
func (s *Step) Finished(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished += n
}

// Abandon names work in the report as lost.
func (s *Step) Abandon(work ...Work) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abandoned = append(s.abandoned, work...)
}

func (s *Step) addCancelled(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelled += n
}

func (s *Step) description() func() (int, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.describe
}
