package node

import (
	"context"
	"errors"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func (n *node) openStore() (err error) {
	s := n.final
	var terms *locks.Cluster
	if s.Clustered() {
		if terms, err = n.clusterTerms(); err != nil {
			return err
		}
	}
	n.store, err = locks.Open(locks.Config{
		Member:          s.Name,
		DataDir:         s.DataDir,
		DataDirOptional: !s.Given("data-dir"),
		Pools:           s.LockPools,
		TablesOff:       s.TablesOff,
		MapLimit:        s.MapLimit,
		Admit:           n.admit,
		Broadcast:       n.events.PublishHTTP,
		Cluster:         terms,
		Log:             n.Log,
	})
	if err != nil {
		return err
	}
	n.closeLater(n.store.Close)
	if terms == nil || terms.Database != nil {
		return nil
	}
	return n.startGossip()
}

// NewStream is for the API, which asks only once the store is open.
func (n *node) NewStream(push func(event string, data any)) *locks.Stream {
	return n.store.NewStream(push)
}

// admit enters the app's transactions and interactive sessions in the ledgers
// that a drain waits on.
func (n *node) admit(kind, id string) (end func(locks.Outcome), ok bool) {
	ledger := &n.sessions
	if kind == "transaction" {
		ledger = &n.transactions
	}
	ticket := ledger.Admit(drain.Work{Kind: kind, ID: id})
	if ticket == nil {
		return nil, false
	}
	n.apiSeesWork.Store(true)
	return func(outcome locks.Outcome) {
		switch outcome {
		case locks.Finished:
			ticket.Finish()
		case locks.Lost:
			ticket.Lose()
		default:
			ticket.Drop()
		}
	}, true
}

var errSurvivorsHoldLocks = errors.New("a process of the app is still alive, so its locks are not given up")

// releaseLocks runs once the tree is empty. That is also when it is certain
// what is left in doubt.
func (n *node) releaseLocks(ctx context.Context, _ *drain.Step) error {
	var polls sync.WaitGroup
	defer polls.Wait()
	for _, poll := range n.doubtPolls {
		polls.Go(func() { poll.lastLook(ctx) })
	}
	if n.app.hasSurvivors() {
		return errSurvivorsHoldLocks
	}
	return n.store.EndSessions(ctx)
}
