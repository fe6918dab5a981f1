package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

const (
	inDoubtKind          = "in-doubt transaction"
	defaultWatchInterval = 5 * time.Second
)

// transactionsHook waits for active transactions and then, if told to, for
// those in doubt.
func (n *node) transactionsHook() drain.Hook {
	hook := n.transactions.Hook("transactions", drain.InFlight)
	waits := []drain.Action{n.whileAppLives(n.awaitInDoubt)}
	for _, h := range n.Settings.Hooks {
		if h.Wait == nil || !h.Wait.InDoubt {
			continue
		}
		poll := &doubtPoll{Poll: n.poll(h, inDoubtKind), node: n, every: cmp.Or(h.Wait.Interval, defaultWatchInterval)}
		n.doubtPolls = append(n.doubtPolls, poll)
		waits = append(waits, n.whileAppLives(within(h.Timeout, poll.recording().Wait)))
	}
	if n.Settings.WaitForInDoubt {
		hook.Suspend = inTurn(hook.Suspend, inTurn(waits...))
	}
	return hook
}

func within(timeout time.Duration, action drain.Action) drain.Action {
	if timeout <= 0 {
		return action
	}
	return func(ctx context.Context, step *drain.Step) error {
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, drain.ErrHookTimeout)
		defer cancel()
		return action(ctx, step)
	}
}

// ownInDoubt returns this member's in-doubt transactions, those of its earlier
// runs included. A single server owns all, whatever it was called then.
func (n *node) ownInDoubt() ([]locks.Transaction, <-chan struct{}) {
	txs, changed := n.store.Unsettled()
	return slices.DeleteFunc(slices.Clone(txs), func(tx locks.Transaction) bool {
		return tx.State != "in-doubt" || n.cluster != nil && tx.Member != n.final.Name
	}), changed
}

func (n *node) awaitInDoubt(ctx context.Context, step *drain.Step) error {
	txs, changed := n.ownInDoubt()
	if len(txs) > 0 && ctx.Err() == nil {
		step.WaitFor(n.describeInDoubt)
	}
	for len(txs) > 0 {
		select {
		case <-changed:
			before := len(txs)
			txs, changed = n.ownInDoubt()
			step.Finished(max(before-len(txs), 0))
		case <-ctx.Done():
			for _, tx := range txs {
				step.Abandon(drain.Work{Kind: inDoubtKind, ID: tx.ID})
			}
			return context.Cause(ctx)
		}
	}
	return nil
}

func (n *node) describeInDoubt() (int, string) {
	const named = 5
	txs, _ := n.ownInDoubt()
	if len(txs) == 0 {
		return 0, ""
	}
	var ids []string
	for _, tx := range txs[:min(len(txs), named)] {
		ids = append(ids, tx.ID)
	}
	if len(txs) > named {
		ids = append(ids, "…")
	}
	what := drain.Summarize([]drain.Work{{Kind: inDoubtKind, Count: len(txs)}})
	return len(txs), fmt.Sprintf("%s (%s)", what, strings.Join(ids, ", "))
}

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
