package instance

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// startWait bounds a caller's wait for an exec that is under way, which can hang.
const startWait = 2 * time.Second

// A Pair is a server's instances: the live one, which gets new work and whose state is
// the server's, and during a deploy another. No method waits for a life cycle.
type Pair struct {
	all atomic.Pointer[[]*Instance] // the live one first

	mu       sync.Mutex
	stopping bool
	deadline time.Time
	// drained is closed by the first drain since there was another instance.
	drained chan struct{}
}

// NewPair makes first the live one.
func NewPair(first *Instance) *Pair {
	p := &Pair{drained: make(chan struct{})}
	p.all.Store(&[]*Instance{first})
	first.Gates.Activate()
	return p
}

// All has the live one first, and must not be changed.
func (p *Pair) All() []*Instance { return *p.all.Load() }

// Live does not change once a stop has begun.
func (p *Pair) Live() *Instance { return p.All()[0] }

// Others is All without the live one.
func (p *Pair) Others() []*Instance { return p.All()[1:] }

// Add puts other beside the live one, under the same deadline, unless a stop has begun.
// After drained is closed, the two can no longer be swapped.
func (p *Pair) Add(other *Instance) (drained <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping {
		return nil, drain.ErrStopping
	}
	other.App.SetDeadline(p.deadline)
	p.all.Store(&[]*Instance{p.Live(), other})
	p.drained = make(chan struct{})
	return p.drained, nil
}

// Swap makes the other the live one.
func (p *Pair) Swap() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.stopping:
		return drain.ErrStopping
	case wait.Closed(p.drained):
		return drain.ErrDraining
	}
	all := p.All()
	p.all.Store(&[]*Instance{all[1], all[0]})
	all[1].Gates.Activate()
	return nil
}

// RemoveOther closes one that has ended, and frees its slot unless a stop has begun and will report it.
func (p *Pair) RemoveOther() error {
	err := p.Others()[0].Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopping {
		p.all.Store(&[]*Instance{p.Live()})
	}
	return err
}

// ForDrain returns the live one, which then stays so.
func (p *Pair) ForDrain() *Instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !wait.Closed(p.drained) {
		close(p.drained)
	}
	return p.Live()
}

// BeginStop lets no further run start, and tells whether it is the first call.
func (p *Pair) BeginStop() (first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, in := range p.All() {
		in.App.BeginStop()
	}
	first, p.stopping = !p.stopping, true
	return first
}

// Stopping tells whether BeginStop has been called.
func (p *Pair) Stopping() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stopping
}

// SetDeadline has the guards kill every run, present or later, at deadline. Zero is none.
func (p *Pair) SetDeadline(deadline time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deadline = deadline
	for _, in := range p.All() {
		in.App.SetDeadline(deadline)
	}
}

// HasSurvivors tells whether a process of either app has outlasted SIGKILL.
func (p *Pair) HasSurvivors() bool {
	return slices.ContainsFunc(p.All(), func(in *Instance) bool { return in.App.Current().HasSurvivors() })
}

// Owner returns the instance that the process pid belongs to, or nil.
func (p *Pair) Owner(pid int) *Instance {
	ctx, cancel := context.WithTimeout(context.Background(), startWait)
	defer cancel()
	for _, in := range p.All() {
		if run, _ := in.App.Started(ctx); run != nil && run.Has(pid) {
			return in
		}
	}
	return nil
}

// PushServerHooks puts hooks below in's own. They act only if it is the live one when it stops.
func (p *Pair) PushServerHooks(in *Instance, hooks []drain.Hook) error {
	for _, hook := range hooks {
		suspend := hook.Suspend
		hook.Suspend = func(ctx context.Context, step *drain.Step) error {
			if p.Live() != in {
				return nil
			}
			return suspend(ctx, step)
		}
		if _, err := in.Life.Push(hook); err != nil {
			return err
		}
		in.serverHooks.Add(1)
	}
	return nil
}

// Close closes all.
func (p *Pair) Close() (err error) {
	for _, in := range p.All() {
		err = errors.Join(err, in.Close())
	}
	return err
}
