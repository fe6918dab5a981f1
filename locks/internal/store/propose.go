package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// A call is a command of this run that has yet to be answered.
type call struct {
	machine.Command
	done func(machine.Result) // called once, with mu held; nil for the store's own commands
	// forRun, if set, lets it pass while that run has yet to become a member.
	forRun machine.RunID
	reads  []func() // issued after it, so run after it

	// For an acquire.
	request   *request
	patience  time.Duration
	timer     *time.Timer
	grant     machine.Result
	abandoned bool
}

// propose numbers c and appends it to the log.
func (s *Store) propose(c *call) {
	c.Time = time.Now().UnixMilli()
	s.order.Lock()
	if s.enter(c) {
		s.log.Append(&c.Command)
	}
	s.order.Unlock()
	s.deliver()
}

func (s *Store) enter(c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.refusal
	if c.forRun != 0 && (c.forRun != s.run || s.number == 0 && c.Op != machine.OpStartRun) {
		err = errNoQuorum
	} else if c.forRun != 0 && !s.lease.over {
		err = nil
	}
	if err != nil {
		c.finish(machine.Result{Err: err})
		return false
	}
	s.number++
	c.Run, c.Number = s.run, s.number
	s.pending[c.Number] = c
	return true
}

func (c *call) finish(result machine.Result) {
	if c.done != nil {
		c.done(result)
	}
}

// send proposes a command whose result nobody needs. It is not held back: what
// it frees was paid for when it was taken.
func (s *Store) send(c machine.Command) { s.propose(&call{Command: c}) }

// sendLater is send for a caller that holds mu.
func (s *Store) sendLater(c machine.Command) { s.later(func() { s.send(c) }) }

// ask proposes a command whose reply has no fields.
func (s *Store) ask(c machine.Command, reply Reply) {
	s.propose(&call{Command: c, done: func(r machine.Result) { s.answer(reply, empty{}, r.Err) }})
}

// await is ask for a caller that blocks.
func (s *Store) await(ctx context.Context, c *call) error {
	done := make(chan error, 1)
	c.done = func(r machine.Result) { s.later(func() { done <- r.Err }) }
	s.propose(c)
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// answer has reply called later. The caller holds mu.
func (s *Store) answer(reply Reply, result any, err error) {
	if err != nil {
		result = nil
	}
	s.later(func() { reply(result, err) })
}

// read calls look, with mu held, once every command proposed so far is applied.
func (s *Store) read(reply Reply, look func() (any, error)) {
	run := func() {
		if s.refusal != nil {
			s.answer(reply, nil, s.refusal)
			return
		}
		result, err := look()
		s.answer(reply, result, err)
	}
	s.update(func() {
		if last := s.pending[s.number]; last != nil {
			last.reads = append(last.reads, run)
		} else {
			run()
		}
	})
}

// applied gives a pending call its result.
func (s *Store) applied(c *call, result machine.Result) {
	delete(s.pending, c.Number)
	if result.Waiting {
		s.stats.Waits++
		s.startWait(c)
	} else {
		s.countRefusal(result.Err)
		c.finish(result)
	}
	for _, read := range c.reads {
		read()
	}
}

// failCalls fails every waiting call, and the pending ones up to a number.
func (s *Store) failCalls(through uint64, err error) {
	for _, number := range slices.Sorted(maps.Keys(s.waiting)) {
		s.endWait(number, machine.Result{Err: err})
	}
	for _, number := range slices.Sorted(maps.Keys(s.pending)) {
		if number <= through {
			s.applied(s.pending[number], machine.Result{Err: err})
		}
	}
}
