// Package polls runs the probes of the settings file while the server is up, so
// that the administrator hears of trouble before a stop.
package polls

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

const (
	// DefaultInterval is the pause between the polls of a drain.
	DefaultInterval = 250 * time.Millisecond
	watchInterval   = 5 * time.Second
	// unmatchedDelay lets an app that connects on first use do so.
	unmatchedDelay    = time.Minute
	longestMatchPause = 5 * time.Minute
)

// Config says what to poll.
type Config struct {
	Hooks []config.Hook
	// Exec runs a probe's command.
	Exec  func(ctx context.Context, args []string) ([]byte, error)
	State func() drain.State
	Log   *slog.Logger
}

// Set is a server's probes.
type Set struct {
	config   Config
	probes   atomic.Pointer[probes]
	replaced wait.Signal
}

type probes struct {
	hooks   []config.Hook
	inDoubt []*InDoubt
}

// New polls nothing yet.
func New(c Config) *Set {
	s := &Set{config: c}
	s.Replace(c.Hooks)
	return s
}

// Replace has the Set poll other hooks from now on.
func (s *Set) Replace(hooks []config.Hook) {
	next := &probes{hooks: hooks}
	for _, h := range hooks {
		if h.Wait != nil && h.Wait.InDoubt {
			next.inDoubt = append(next.inDoubt, &InDoubt{poll: s.Of(h, InDoubtKind), Hook: h, log: s.config.Log})
		}
	}
	s.probes.Store(next)
	s.replaced.Fire()
}

// InDoubt are the probes that count in-doubt transactions.
func (s *Set) InDoubt() []*InDoubt { return s.probes.Load().inDoubt }

// Of returns h's probe, which counts work of that kind.
func (s *Set) Of(h config.Hook, kind string) drain.Poll {
	count := h.Wait.Count
	if h.Wait.Exec != nil {
		count = probe.Exec(func(ctx context.Context) ([]byte, error) { return s.config.Exec(ctx, h.Wait.Exec) })
	}
	return drain.Poll{Name: h.Name, Kind: kind, Count: count, Interval: cmp.Or(h.Wait.Interval, DefaultInterval), Timeout: h.Wait.Timeout}
}

// Run polls until ctx ends. started is closed once the server has started.
func (s *Set) Run(ctx context.Context, started <-chan struct{}) {
	for ctx.Err() == nil {
		current, cancel := wait.Until(ctx, s.replaced.Next(), nil)
		s.watch(current, started)
		<-current.Done()
		cancel()
	}
}

func (s *Set) watch(ctx context.Context, started <-chan struct{}) {
	var watches sync.WaitGroup
	defer watches.Wait()
	for _, p := range s.InDoubt() {
		watches.Go(func() { p.watch(ctx, s.config.State) })
	}
	for _, h := range s.probes.Load().hooks {
		if h.Wait != nil && h.Wait.Unmatched != nil && wait.For(ctx, started) {
			watches.Go(func() { s.watchForMatch(ctx, h) })
		}
	}
}

// watchForMatch polls a probe that selects database sessions by name until it has
// seen one. At a stop alone, a wrong name and a pool that has closed look alike.
func (s *Set) watchForMatch(ctx context.Context, h config.Hook) {
	var failed, unmatched sync.Once
	poll, log := s.Of(h, ""), s.config.Log
	for waited := time.Duration(0); ; {
		pause := watchInterval
		if s.config.State() == drain.Running {
			_, err := poll.Once(ctx)
			switch reason := h.Wait.Unmatched(); {
			case ctx.Err() != nil, err == nil && reason == nil:
				return
			case err != nil:
				failed.Do(func() { log.Warn("a probe fails, which would hold up a stop", "hook", h.Name, "error", err) })
			case waited >= unmatchedDelay:
				unmatched.Do(func() { log.Warn(unmatchedNote(h, reason)) })
			}
			pause = min(max(waited, time.Second), longestMatchPause)
			waited += pause
		}
		if !wait.Sleep(ctx, pause) {
			return
		}
	}
}

// Notes name the probes that have never matched, for the report of a stop.
func (s *Set) Notes() (notes []string) {
	for _, h := range s.probes.Load().hooks {
		if h.Wait == nil || h.Wait.Unmatched == nil {
			continue
		}
		if reason := h.Wait.Unmatched(); reason != nil {
			notes = append(notes, unmatchedNote(h, reason))
		}
	}
	return notes
}

func unmatchedNote(h config.Hook, reason error) string {
	return fmt.Sprintf("hook %q may not see the app's transactions: %v", h.Name, reason)
}
