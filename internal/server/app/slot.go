package app

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// A Slot has one run at a time. A stop closes it, and may overtake a start.
type Slot struct {
	*Launcher

	mu        sync.Mutex
	release   Release
	run       *Run
	inherited []*os.File
	starting  chan struct{} // while a run is being started; closed once that is over
	deadline  time.Time
	closed    bool
	replacing bool // a restart is stopping this run
	requested bool // the stop was asked for while the app lived
	ending    wait.Signal
}

// Release is what the slot runs.
func (s *Slot) Release() Release {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.release
}

// SetRelease counts from the next start.
func (s *Slot) SetRelease(release Release) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release = release
}

// Current returns the run, or nil if there is none.
func (s *Slot) Current() *Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run
}

// Processes lists those of the current run.
func (s *Slot) Processes() []supervise.Process {
	if run := s.Current(); run != nil {
		return run.Processes()
	}
	return nil
}

// Started is Current, once a start that is under way is over.
func (s *Slot) Started(ctx context.Context) (*Run, error) {
	s.mu.Lock()
	starting := s.starting
	s.mu.Unlock()
	if starting != nil && !wait.For(ctx, starting) {
		return nil, context.Cause(ctx)
	}
	return s.Current(), nil
}

// Fill starts a run. It returns nil if a stop came first, or if ctx ends: an
// exec from a dead mount can hang, and the guard kills that run once we have gone.
func (s *Slot) Fill(ctx context.Context) (*Run, error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, nil
	}
	starting, release, deadline, inherited := make(chan struct{}), s.release, s.deadline, s.inherited
	s.starting = starting
	s.mu.Unlock()

	var run *Run
	var err error
	go func() {
		defer close(starting)
		run, err = s.Start(release, deadline, inherited...)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.run, s.starting = run, nil; run != nil {
			run.KillAt(s.deadline) // it may have moved meanwhile
		}
	}()
	if !wait.For(ctx, starting) {
		return nil, nil
	}
	return run, err
}

// Exec runs a hook or probe as the app's user.
func (s *Slot) Exec(ctx context.Context, args []string, timeLeft time.Duration) ([]byte, error) {
	return s.exec(ctx, s.Current(), args, timeLeft)
}

// Inherit has the guard of each later run keep file open until its tree is empty.
func (s *Slot) Inherit(file *os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inherited = append(s.inherited, file)
}

// SetDeadline has the guard kill this run, or the next, at deadline. Zero is none.
func (s *Slot) SetDeadline(deadline time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadline = deadline; s.run != nil {
		s.run.KillAt(deadline)
	}
}

// BeginStop lets no further run start, and tells whether it is the first call.
func (s *Slot) BeginStop() (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first = !s.closed; first {
		s.closed, s.requested = true, s.run == nil || s.replacing || !wait.Closed(s.run.Exited())
		s.ending.Fire()
	}
	return first
}

// Stopping tells whether BeginStop has been called.
func (s *Slot) Stopping() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

// StopDecidesExit tells whether the exit code is to be the stop's and not the
// app's: the stop came while the app lived, or processes outlasted it.
func (s *Slot) StopDecidesExit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requested || s.closed && s.run != nil && s.run.outlastedKill.Load()
}

// BeginReplace marks the run as one that a restart is stopping.
func (s *Slot) BeginReplace() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replacing = true
	s.ending.Fire()
}

// Clear forgets a run that has been replaced.
func (s *Slot) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.run, s.replacing = nil, false
}

// UntilEnding returns a context that also ends once ExitIsExpected.
func (s *Slot) UntilEnding(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := wait.Until(parent, s.ending.Next(), nil)
	if s.ExitIsExpected() {
		cancel()
	}
	return ctx, cancel
}

// ExitIsExpected tells whether a stop or a restart is ending the run.
func (s *Slot) ExitIsExpected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed || s.replacing
}
