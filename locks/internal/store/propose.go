package store

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// A proposer is what all parts of a Store share: the copy of the machine, and the
// way from a command to its result.
type proposer struct {
	outbox
	config   Config
	log      Log
	idPrefix string
	ids      atomic.Uint64
	// order makes numbering a command and appending it one step. It is taken before mu.
	order   sync.Mutex
	covered coveredLocks

	machine *machine.Machine
	run     machine.RunID
	lastRun bool             // it is over, and no other will start
	refusal error            // why no more commands are taken
	number  uint64           // of the last command proposed
	told    uint64           // events for this run that were seen
	stats   Stats            // only its counters
	pending map[uint64]*call // proposed, not yet applied
	waiting map[uint64]*call // acquires that are queued
}

// A call is a command of this run that has yet to be answered.
type call struct {
	machine.Command
	done func(machine.Result) // called once, with mu held; nil for the store's own commands
	// forRun, if set, lets it pass while that run has yet to become a member.
	forRun machine.RunID
	sender *caller  // of an invalidation
	reads  []func() // issued after it, so run after it

	// For an acquire.
	request   *request
	waitLimit time.Duration
	timer     *time.Timer
	grant     machine.Result
	abandoned bool
}

// propose numbers c and appends it to the log.
func (p *proposer) propose(c *call) {
	c.Time = time.Now().UnixMilli()
	p.order.Lock()
	if p.enter(c) {
		p.log.Append(&c.Command)
	}
	p.order.Unlock()
	p.deliver()
}

func (p *proposer) enter(c *call) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.refusal
	if c.forRun != 0 && (c.forRun != p.run || p.number == 0 && c.Op != machine.OpStartRun) {
		err = errNoQuorum
	} else if c.forRun != 0 && !p.lastRun {
		err = nil
	}
	if err == nil {
		err = p.machine.Understands(&c.Command)
	}
	if err != nil {
		c.finish(machine.Result{Err: err})
		return false
	}
	if p.covered.intercept(c) {
		return false
	}
	p.number++
	c.Run, c.Number = p.run, p.number
	p.pending[c.Number] = c
	return true
}

func (c *call) finish(result machine.Result) {
	if c.done != nil {
		c.done(result)
	}
}

// send proposes a command whose result nobody needs. It is not held back: what
// it frees was paid for when it was taken.
func (p *proposer) send(c machine.Command) { p.propose(&call{Command: c}) }

// sendLater is send for a caller that holds mu.
func (p *proposer) sendLater(c machine.Command) { p.later(func() { p.send(c) }) }

// ask proposes a command whose reply has no fields.
func (p *proposer) ask(c machine.Command, reply Reply) {
	p.propose(&call{Command: c, done: func(r machine.Result) { p.answer(reply, empty{}, r.Err) }})
}

// await is ask for a caller that blocks.
func (p *proposer) await(ctx context.Context, c *call) error {
	return p.awaitThrough(ctx, c, func(err error) error { return err })
}

// awaitThrough passes c's error through review, which is called with mu held.
func (p *proposer) awaitThrough(ctx context.Context, c *call, review func(error) error) error {
	done := make(chan error, 1)
	c.done = func(r machine.Result) {
		err := review(r.Err)
		p.later(func() { done <- err })
	}
	p.propose(c)
	return wait.Result(ctx, done)
}

// answer has reply called later. The caller holds mu.
func (p *proposer) answer(reply Reply, result any, err error) {
	if err != nil {
		result = nil
	}
	p.later(func() { reply(result, err) })
}

// read calls look, with mu held, once every command proposed so far is applied.
// A refusal does not wait for that: a member with no quorum has its join pending.
func (p *proposer) read(reply Reply, look func() (any, error)) {
	run := func() {
		if p.refusal != nil {
			p.answer(reply, nil, p.refusal)
			return
		}
		result, err := look()
		p.answer(reply, result, err)
	}
	p.update(func() {
		if last := p.pending[p.number]; last != nil && p.refusal == nil {
			last.reads = append(last.reads, run)
		} else {
			run()
		}
	})
}

// applied gives a pending call its result.
func (p *proposer) applied(c *call, result machine.Result) {
	delete(p.pending, c.Number)
	if result.Waiting {
		p.stats.Waits++
		p.startWait(c)
	} else {
		p.countRefusal(result.Err)
		c.finish(result)
	}
	for _, read := range c.reads {
		read()
	}
}

// failCalls fails every waiting call, and the pending ones up to a number.
func (p *proposer) failCalls(through uint64, err error) {
	for _, number := range slices.Sorted(maps.Keys(p.waiting)) {
		p.endWait(number, machine.Result{Err: err})
	}
	for _, number := range slices.Sorted(maps.Keys(p.pending)) {
		if number <= through {
			p.applied(p.pending[number], machine.Result{Err: err})
		}
	}
}

func (p *proposer) startWait(c *call) {
	p.waiting[c.Number] = c
	c.request.makeRoom()
	if c.abandoned {
		p.sendLater(c.withdraw(callerGone)) // it may have had no number to be withdrawn by
	} else if c.waitLimit > 0 {
		c.timer = time.AfterFunc(c.waitLimit, func() { p.send(c.withdraw("gave up after " + c.waitLimit.String())) })
	}
}

func (p *proposer) endWait(number uint64, result machine.Result) {
	if c := p.waiting[number]; c != nil {
		delete(p.waiting, number)
		stop(c.timer)
		c.finish(result)
	}
}

func (p *proposer) countRefusal(err error) {
	if err != nil && wire.AsError(err).Code == wire.Deadlock {
		p.stats.Deadlocks++
	}
}

// newID returns an id that no other run makes.
func (p *proposer) newID(kind string) string {
	return p.idPrefix + kind + strconv.FormatUint(p.ids.Add(1), 10)
}
