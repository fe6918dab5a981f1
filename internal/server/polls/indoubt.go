package polls

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
)

const (
	// InDoubtKind is what a report calls such work.
	InDoubtKind = "in-doubt transaction"
	// CommitTime is how long what is seen in doubt may be a commit in progress.
	CommitTime = 3 * time.Second
)

// InDoubt is a probe that counts in-doubt transactions, and what it last saw.
type InDoubt struct {
	Hook config.Hook
	poll drain.Poll
	log  *slog.Logger

	mu     sync.Mutex
	polled bool
	count  int // of the last good poll
	err    error
	logged int
}

// All returns a Poll of all that is in doubt.
func (p *InDoubt) All() drain.Poll { return p.beyond(0) }

// Recent returns a quick Poll of what is in doubt beyond that which has been so for long.
func (p *InDoubt) Recent() drain.Poll {
	p.mu.Lock()
	defer p.mu.Unlock()
	poll := p.beyond(p.logged)
	poll.Interval = min(poll.Interval, DefaultInterval)
	return poll
}

func (p *InDoubt) beyond(standing int) drain.Poll {
	poll := p.poll
	poll.Count = func(ctx context.Context) (int, error) {
		count, err := p.poll.Count(ctx)
		if err == nil || ctx.Err() != context.Canceled {
			p.record(count, err)
		}
		return max(count-standing, 0), err
	}
	return poll
}

func (p *InDoubt) record(count int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch name := p.Hook.Name; {
	case err != nil && p.err == nil:
		p.log.Warn("cannot count in-doubt transactions", "hook", name, "error", err)
	case err != nil:
	// Every two-phase commit is in doubt for an instant: it takes two polls in
	// a row to be worth a warning.
	case count > 0 && p.count > 0 && count != p.logged:
		p.logged = count
		p.log.Warn("transactions are in doubt", "hook", name, "count", count)
	case count == 0 && p.logged > 0:
		p.logged = 0
		p.log.Info("no transaction is in doubt any more", "hook", name)
	}
	p.polled, p.err = true, err
	if err == nil {
		p.count = count
	}
}

func (p *InDoubt) watch(ctx context.Context, state func() drain.State) {
	for {
		if state := state(); state != drain.Starting && state != drain.Standby && state != drain.Stopping {
			_, _ = p.All().Once(ctx) // the result is recorded
		}
		if !wait.Sleep(ctx, cmp.Or(p.Hook.Wait.Interval, watchInterval)) {
			return
		}
	}
}

// PollAfterExit polls once the app has gone. A probe that asks the app itself
// fails now, and its earlier result stands.
func (p *InDoubt) PollAfterExit(ctx context.Context) {
	count, err := p.poll.Once(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.count, p.err = count, nil
	} else if !p.polled {
		p.err = err
	}
}

// Last returns the last count that was known, and why the present one is not.
func (p *InDoubt) Last() (count int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.count, p.err
}
