package node

import (
	"context"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// A doubtPoll is a probe that counts in-doubt work. It is polled while the
// server runs, so that the administrator hears of such work before a stop.
type doubtPoll struct {
	drain.Poll
	node  *node
	every time.Duration

	mu     sync.Mutex
	polled bool
	count  int // of the last good poll
	err    error
	logged int
}

// recording returns a Poll whose results p remembers.
func (p *doubtPoll) recording() drain.Poll {
	poll := p.Poll
	poll.Count = func(ctx context.Context) (int, error) {
		count, err := p.Count(ctx)
		if err == nil || ctx.Err() != context.Canceled {
			p.record(count, err)
		}
		return count, err
	}
	return poll
}

func (p *doubtPoll) record(count int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	log := p.node.Log
	switch {
	case err != nil && p.err == nil:
		log.Warn("cannot count in-doubt transactions", "hook", p.Name, "error", err)
	case err != nil:
	// Every two-phase commit is in doubt for an instant: it takes two polls in
	// a row to be worth a warning.
	case count > 0 && p.count > 0 && count != p.logged:
		p.logged = count
		log.Warn("transactions are in doubt", "hook", p.Name, "count", count)
	case count == 0 && p.logged > 0:
		p.logged = 0
		log.Info("no transaction is in doubt any more", "hook", p.Name)
	}
	p.polled, p.err = true, err
	if err == nil {
		p.count = count
	}
}

func (p *doubtPoll) watch(ctx context.Context) error {
	for {
		if state := p.node.life.State(); state != drain.Starting && state != drain.Standby && state != drain.Stopping {
			_, _ = p.recording().Once(ctx) // the result is recorded
		}
		select {
		case <-time.After(p.every):
		case <-ctx.Done():
			return nil
		}
	}
}

// lastLook polls after the app has gone. A probe that asks the app itself
// fails now, and its earlier result stands.
func (p *doubtPoll) lastLook(ctx context.Context) {
	count, err := p.Once(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.count, p.err = count, nil
	} else if !p.polled {
		p.err = err
	}
}

// doubt returns what the probe last saw, unless that is a certain nothing.
func (p *doubtPoll) doubt() (Doubt, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := Doubt{ID: p.Name, Count: p.count}
	if p.err != nil {
		d.Error = p.err.Error()
	}
	return d, p.count > 0 || p.err != nil
}
