package hooks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/polls"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// pausePerListing keeps a wait's listings to a tenth of its time.
const pausePerListing = 9

// transactionsHook waits for active transactions, for commits in progress and
// then, if told to, for all that is in doubt.
func (s *Stack) transactionsHook() drain.Hook {
	hook := s.Work.Transactions.Hook("transactions", drain.InFlight)
	waits := []drain.Action{s.Java.Yielding(inTurn(hook.Suspend, s.awaitInStore(committing))), s.awaitProbedCommits}
	if s.Settings.WaitForInDoubt {
		waits = []drain.Action{s.Java.Yielding(hook.Suspend)}
		if s.Java != nil {
			waits = append(waits, whileAppLives(s.App, s.Java.AwaitRecovery))
		}
		waits = append(waits, s.Java.Yielding(whileAppLives(s.App, inTurn(s.awaitInStore(ownInDoubt), s.awaitProbedDoubts))))
	}
	if s.Java != nil {
		// The JVMs' work may yet begin a transaction through the API.
		waits, hook.Resume = slices.Insert(waits, 0, s.Java.AwaitWork), inTurn(hook.Resume, do(s.Java.ResumeThreads))
	}
	hook.Suspend = inTurn(inTurn(waits...), s.awaitClosingSessions)
	return hook
}

func (s *Stack) awaitProbedDoubts(ctx context.Context, step *drain.Step) error {
	var waits []drain.Action
	for _, p := range s.Polls.InDoubt() {
		waits = append(waits, within(p.Hook.Timeout, p.All().Wait))
	}
	return inTurn(waits...)(ctx, step)
}

// awaitProbedCommits gives what the probes see the time of an ordinary commit.
// What is left then, or was in doubt before, is only listed.
func (s *Stack) awaitProbedCommits(ctx context.Context, step *drain.Step) error {
	run := s.App.Current()
	if run == nil || len(s.Polls.InDoubt()) == 0 {
		return nil
	}
	alive, cancel := run.WhileAlive(ctx)
	defer cancel()
	for _, p := range s.Polls.InDoubt() {
		step.WaitForOne(fmt.Sprintf("commits in progress in %q", p.Hook.Name))
		unreported := new(drain.Step)
		_ = within(polls.CommitTime, p.Recent().Wait)(alive, unreported)
	}
	return nil
}

// A selection lists the transactions that block a stop. changed is closed when
// they may have changed.
type selection func(*shared.State, *locks.Scope) (txs []locks.Transaction, changed <-chan struct{})

func committing(state *shared.State, scope *locks.Scope) ([]locks.Transaction, <-chan struct{}) {
	return state.Store.In(scope).Committing()
}

// ownInDoubt includes those of this member's earlier runs. A single server owns
// all, whatever it was called then.
func ownInDoubt(state *shared.State, scope *locks.Scope) ([]locks.Transaction, <-chan struct{}) {
	txs, changed := state.Store.In(scope).Unsettled()
	return slices.DeleteFunc(txs, func(tx locks.Transaction) bool {
		return tx.State != "in-doubt" || state.Member != nil && tx.Member != state.Settings.Name
	}), changed
}

func (s *Stack) awaitInStore(list selection) drain.Action {
	return func(ctx context.Context, step *drain.Step) error {
		if state, err := s.Shared.Get(); err == nil { // else no app has run
			return awaitSettled(ctx, step, state, s.Scope, list)
		}
		return nil
	}
}

// awaitSettled waits until list is empty.
func awaitSettled(ctx context.Context, step *drain.Step, state *shared.State, scope *locks.Scope, list selection) error {
	txs, changed := list(state, scope)
	if len(txs) == 0 {
		return nil
	}
	defer func(awaited []locks.Transaction) { step.Finished(countSettled(state.Store, awaited)) }(txs)
	if ctx.Err() == nil {
		step.WaitFor(func() (int, string) {
			txs, _ := list(state, scope)
			return describeInDoubt(txs)
		})
	}
	for len(txs) > 0 {
		select {
		case <-changed:
			began := time.Now()
			if txs, changed = list(state, scope); len(txs) > 0 {
				// A long list changes often, and settling it must not wait for its listing.
				wait.Sleep(ctx, pausePerListing*time.Since(began))
			}
		case <-ctx.Done():
			for _, tx := range txs {
				step.Abandon(drain.Work{Kind: polls.InDoubtKind, ID: tx.ID})
			}
			return context.Cause(ctx)
		}
	}
	return nil
}

// countSettled tells how many of txs need no more attention.
func countSettled(store *locks.Store, txs []locks.Transaction) int {
	settled := map[string]bool{}
	for _, tx := range txs {
		settled[tx.ID] = true
	}
	left, _ := store.Unsettled()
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
	what := drain.Summarize([]drain.Work{{Kind: polls.InDoubtKind, Count: len(txs)}})
	return len(txs), fmt.Sprintf("%s (%s)", what, strings.Join(ids, ", "))
}
