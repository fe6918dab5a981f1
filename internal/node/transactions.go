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
