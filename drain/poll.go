package drain

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// A Poll waits for work that the app counts itself.
type Poll struct {
	// Name is the hook's, and Kind what the work is called in the report.
	Name, Kind string
	Count      func(ctx context.Context) (int, error)
	// Interval is the pause between polls, and Timeout the bound of one.
	Interval, Timeout time.Duration
}

// Once polls once.
func (p Poll) Once(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.Timeout, fmt.Errorf("no answer within %s", p.Timeout))
	defer cancel()
	return p.Count(ctx)
}

// Wait is an Action that polls until the count is 0. A failed poll is never 0.
// If ctx ends first, the last known count is abandoned.
func (p Poll) Wait(ctx context.Context, step *Step) error {
	seen := reading{poll: p, count: -1}
	for ctx.Err() == nil {
		count, err := p.Once(ctx)
		if err != nil && ctx.Err() != nil {
			break
		}
		done, news := seen.update(count, err)
		step.Finished(done)
		if err == nil && count == 0 {
			return nil
		}
		if news {
			step.WaitFor(seen.describe)
		}
		wait.Sleep(ctx, p.Interval)
	}
	if seen.count > 0 {
		step.Abandon(Work{Kind: p.Kind, ID: p.Name, Count: seen.count})
	}
	if seen.err != nil {
		return fmt.Errorf("%w, and the last poll failed: %w", context.Cause(ctx), seen.err)
	}
	return context.Cause(ctx)
}

// reading is what a Poll has learnt so far.
type reading struct {
	poll Poll

	mu     sync.Mutex
	count  int // of the last good poll; -1 before it
	err    error
	polled bool
}

// update returns how far the count fell, and whether this is worth a line in
// the log before the next regular one.
func (r *reading) update(count int, err error) (fell int, news bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	news = !r.polled || (err == nil) != (r.err == nil)
	r.polled, r.err = true, err
	if err == nil {
		fell = max(r.count-count, 0)
		r.count = count
	}
	return fell, news
}

func (r *reading) describe() (int, string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		// Unknown is not zero, in a status either.
		return max(r.count, 1), fmt.Sprintf("%q, whose count is unknown (%v)", r.poll.Name, r.err)
	}
	return r.count, fmt.Sprintf("%s in %q", plural(r.count, r.poll.Kind), r.poll.Name)
}
