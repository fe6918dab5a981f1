package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

const (
	inDoubtKind          = "in-doubt transaction"
	defaultWatchInterval = 5 * time.Second
	// commitTime is how long work that a probe sees in doubt may be a commit in progress.
	commitTime = 3 * time.Second
)

// transactionsHook waits for active transactions, for commits in progress and
// then, if told to, for all that is in doubt.
func (n *node) transactionsHook() drain.Hook {
	hook := n.transactions.Hook("transactions", drain.InFlight)
	waits := []drain.Action{n.whileAppLives(n.awaitTransactions(n.ownInDoubt))}
	for _, h := range n.Settings.Hooks {
		if h.Wait == nil || !h.Wait.InDoubt {
			continue
		}
		poll := &doubtPoll{Poll: n.poll(h, inDoubtKind), node: n, every: cmp.Or(h.Wait.Interval, defaultWatchInterval)}
		n.doubtPolls = append(n.doubtPolls, poll)
		waits = append(waits, n.whileAppLives(within(h.Timeout, poll.recording().Wait)))
	}
	if !n.Settings.WaitForInDoubt {
		waits = []drain.Action{n.awaitTransactions(n.committing), n.awaitProbedCommits}
	}
	hook.Suspend = inTurn(hook.Suspend, inTurn(waits...), n.awaitClosingSessions)
	return hook
}

// awaitClosingSessions is for those that were to end after their transaction.
func (n *node) awaitClosingSessions(ctx context.Context, step *drain.Step) error {
	if n.keepSessions != nil {
		_ = within(n.Settings.CleanupTimeout, n.sessions.Wait)(ctx, step) // the sessions hook has reported them
	}
	return nil
}

// awaitProbedCommits gives what the probes see the time of an ordinary commit.
// What is left then, or was in doubt before, is only listed.
func (n *node) awaitProbedCommits(ctx context.Context, step *drain.Step) error {
	tree := n.app.current()
	if tree == nil || len(n.doubtPolls) == 0 {
		return nil
	}
	alive, cancel := untilExit(ctx, tree)
	defer cancel()
	for _, p := range n.doubtPolls {
		p.mu.Lock()
		standing := p.logged
		p.mu.Unlock()
		poll := p.recording()
		count := poll.Count
		poll.Interval, poll.Count = min(poll.Interval, defaultPollInterval), func(ctx context.Context) (int, error) {
			seen, err := count(ctx)
			return max(seen-standing, 0), err
		}
		step.WaitForOne(fmt.Sprintf("commits in progress in %q", p.Name))
		unreported := new(drain.Step)
		_ = within(commitTime, poll.Wait)(alive, unreported)
	}
	return nil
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

func (n *node) committing() ([]locks.Transaction, <-chan struct{}) {
	if n.unopened() != nil {
		return nil, nil
	}
	return n.store.Committing()
}

// restPerListing keeps a wait's listings to a tenth of its time.
const restPerListing = 9

// awaitTransactions waits until list is empty.
func (n *node) awaitTransactions(list func() ([]locks.Transaction, <-chan struct{})) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		txs, changed := list()
		if len(txs) == 0 {
			return nil
		}
		awaited := txs
		defer func() { step.Finished(n.countSettled(awaited)) }()
		if ctx.Err() == nil {
			step.WaitFor(func() (int, string) {
				txs, _ := list()
				return describeInDoubt(txs)
			})
		}
		for len(txs) > 0 {
			select {
			case <-changed:
				began := time.Now()
				if txs, changed = list(); len(txs) > 0 {
					// A long list changes often, and settling it must not wait for its listing.
					rest, cancel := context.WithTimeout(ctx, restPerListing*time.Since(began))
					<-rest.Done()
					cancel()
				}
			case <-ctx.Done():
				for _, tx := range txs {
					step.Abandon(drain.Work{Kind: inDoubtKind, ID: tx.ID})
				}
				return context.Cause(ctx)
			}
		}
		return nil
	}
}

// countSettled tells how many of txs need no more attention.
func (n *node) countSettled(txs []locks.Transaction) int {
	settled := map[string]bool{}
	for _, tx := range txs {
		settled[tx.ID] = true
	}
	left, _ := n.store.Unsettled()
	for _, tx := range left {
		delete(settled, tx.ID)
	}
	return len(settled)
}

func describeInDoubt(txs []locks.Transaction) (int, string) {
	const named = 5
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
