package jvm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/polls"
)

const (
	firstPause   = 5 * time.Millisecond
	longestPause = 100 * time.Millisecond
	// stacksLead is how long before a timeout the stacks of the work are logged.
	stacksLead = time.Second
	// yieldAfter is how long a wait for work that no agent sees goes on before threads are let through.
	yieldAfter = 250 * time.Millisecond
	// lastLinesTime is for reading what a JVM wrote before it exited. The end of its connection ends the wait.
	lastLinesTime = 10 * time.Second
	maxStacks     = 20
	maxNamed      = 3
)

// An obstacle is what a wait still waits for: a count, and a phrase that follows "waiting for".
type obstacle struct {
	count int
	text  string
}

// poll asks until find finds nothing. It always asks once, to name what an ended ctx abandons.
func (s *Set) poll(ctx context.Context, step *drain.Step, find func(reading) obstacle) (reading, error) {
	var latest atomic.Pointer[obstacle]
	pauses := wait.Backoff(firstPause, longestPause)
	for stacksLogged := false; ; wait.Sleep(ctx, pauses.NextBackOff()) {
		ended := ctx.Err() != nil
		left := step.TimeLeft()
		wantStacks := !stacksLogged && !errors.Is(context.Cause(ctx), drain.ErrResumed) && (ended || left >= 0 && left < stacksLead)
		s.give(func(o *order) { o.stacks = wantStacks })
		r := s.ask(context.WithoutCancel(ctx), answerTime)
		found := find(r)
		if found.count == 0 {
			return r, nil
		}
		if wantStacks {
			stacksLogged = s.logStacks(r.work)
		}
		if ended {
			return r, context.Cause(ctx)
		}
		if latest.Swap(&found) == nil {
			step.WaitFor(func() (int, string) { return latest.Load().count, latest.Load().text })
		}
	}
}

func (s *Set) logStacks(work []Work) (logged bool) {
	for _, w := range work[:min(len(work), maxStacks)] {
		if w.stack != "" {
			logged = true
			s.config.Log.Warn("time is running out for this work", "kind", w.Kind, "id", w.ID, "age", time.Duration(w.Age), "stack", w.stack)
		}
	}
	return logged
}

// describe gives "2 jobs, 1 transaction: Quartz job nightly on thread worker-1 (12s), …".
func describe(work []Work, awaited []string) obstacle {
	if len(work) == 0 {
		return obstacle{len(awaited), strings.Join(awaited, ", and ")}
	}
	count, names := 0, []string{}
	for _, w := range work {
		if count += max(w.Count, 1); len(names) < maxNamed {
			names = append(names, fmt.Sprintf("%s (%s)", w.ID, time.Duration(w.Age).Round(100*time.Millisecond)))
		}
	}
	if count > len(names) {
		names = append(names, "…")
	}
	text := drain.Summarize(plain(work)) + ": " + strings.Join(names, ", ")
	return obstacle{count, strings.Join(append([]string{text}, awaited...), ", and ")}
}

func allWork(r reading) obstacle { return describe(r.work, r.awaited) }

func requests(r reading) obstacle {
	return describe(slices.DeleteFunc(slices.Clone(r.work), func(w Work) bool { return w.Kind != "request" }), r.awaited)
}

// AwaitRequests is a drain.Action. What it gives up on, AwaitWork reports.
func (s *Set) AwaitRequests(ctx context.Context, step *drain.Step) error {
	_, err := s.poll(ctx, step, requests)
	return err
}

// AwaitWork is a drain.Action that holds back all new work, and waits for the rest.
func (s *Set) AwaitWork(ctx context.Context, step *drain.Step) error {
	s.SetMode(Draining)
	r, err := s.poll(ctx, step, allWork)
	if errors.Is(err, drain.ErrResumed) {
		return err
	}
	s.settle(step, r)
	return errors.Join(err, s.unknown(r))
}

// Yielding is for an action that follows AwaitWork and waits for work that no agent sees, such as
// a transaction of the API. That may need a thread that is held, so those go on meanwhile.
func (s *Set) Yielding(action drain.Action) drain.Action {
	if s == nil {
		return action
	}
	return func(ctx context.Context, step *drain.Step) error {
		yielded := make(chan struct{})
		timer := time.AfterFunc(yieldAfter, func() {
			defer close(yielded)
			s.give(func(o *order) { o.awaited = true })
		})
		err := action(ctx, step)
		if timer.Stop() {
			return err
		}
		<-yielded
		if s.give(func(o *order) { o.awaited = false }); ctx.Err() != nil {
			return err // the app hook reports what they have begun
		}
		return errors.Join(err, s.AwaitWork(ctx, step))
	}
}

// unknown is the error, given once in a drain, for JVMs whose work r does not show.
func (s *Set) unknown(r reading) error {
	why := r.unseen
	for _, what := range r.awaited {
		why = append(why, "gave up waiting for "+what)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(why) == 0 || s.unsure {
		return nil
	}
	s.unsure = true
	return fmt.Errorf("it is unknown whether work is under way: %s", strings.Join(why, "; "))
}

// settle reports what has finished or been lost, and abandons the rest, each thing once.
func (s *Set) settle(step *drain.Step, r reading) {
	appHasGone := len(s.config.Processes()) == 0
	s.mu.Lock()
	defer s.mu.Unlock()
	lost := slices.Concat(plain(r.work), s.lost)
	for _, w := range s.cancelled {
		lost = append(lost, w)
	}
	if appHasGone {
		lost, s.lastWords = append(lost, s.lastWords...), nil
	}
	step.Finished(s.finished)
	step.Abandon(slices.DeleteFunc(slices.Clone(lost), func(w drain.Work) bool { return s.abandoned[w] })...)
	s.finished, s.lost, s.abandoned = 0, nil, map[drain.Work]bool{}
	for _, w := range lost {
		s.abandoned[w] = true
	}
}

// AwaitRecovery is a drain.Action that prompts recovery until nothing is in doubt.
func (s *Set) AwaitRecovery(ctx context.Context, step *drain.Step) error {
	s.give(func(o *order) { o.recover = true })
	defer s.give(func(o *order) { o.recover = false })
	var left []Work
	awaited := map[string]bool{}
	_, err := s.poll(ctx, step, func(r reading) obstacle {
		inDoubt, _ := s.Doubts()
		left = nil
		for _, d := range inDoubt {
			left, awaited[d.ID] = append(left, Work{Work: drain.Work{Kind: polls.InDoubtKind, ID: d.ID}, Age: d.Age}), true
		}
		return describe(left, append(r.awaited, r.unsure...))
	})
	_, heuristic := s.Doubts()
	for _, d := range heuristic {
		delete(awaited, d.ID)
	}
	step.Finished(len(awaited) - len(left))
	step.Abandon(plain(left)...)
	return err
}

// BeginStop readies the JVMs for the stop signal. The function that it returns is
// for when they have gone.
func (s *Set) BeginStop(ctx context.Context, step *drain.Step) (end func() error) {
	if s == nil {
		return func() error { return nil }
	}
	// Work may have begun since the drain's wait: a drain may have been hours ago.
	r, err := s.poll(ctx, step, allWork)
	s.settle(step, r)
	unknown := s.unknown(r)
	s.give(func(o *order) {
		for _, j := range s.jvms {
			s.refused = append(s.refused, j.last.waiters...)
		}
		o.mode, o.abandon = Stopping, err != nil
	})
	// A request whose owner we were too slow to name may have come in just before that order.
	_, _ = s.poll(ctx, step, requests) // the drain has reported a silent JVM, and the end reports a request

	// A JVM that is killed leaves only its last answer.
	following, cancel := context.WithCancel(context.Background())
	followed := make(chan struct{})
	go func() {
		defer close(followed)
		for stacksLogged := err != nil; wait.Sleep(following, longestPause); {
			late := ctx.Err() != nil && !stacksLogged
			s.give(func(o *order) { o.stacks = late })
			if r := s.ask(following, answerTime); late {
				stacksLogged = s.logStacks(r.work)
			}
		}
	}()
	return func() error {
		cancel()
		<-followed
		limit := lastLinesTime
		if len(s.config.Processes()) > 0 {
			limit = answerTime // it has outlasted a kill
		}
		s.settle(step, s.ask(context.Background(), limit))
		return unknown
	}
}
