package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// An administrator commits the transactions that have been in doubt for two
// leases. Nobody else settles any, so it knows which must still be there.
type administrator struct {
	cluster *cluster
	seen    map[string]time.Time
	commits map[string]outcome
	stop    func()
	atWork  sync.Mutex // whoever else holds it has the administrator wait
}

func (c *cluster) startAdministrator(ctx context.Context) *administrator {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	a := &administrator{cluster: c, seen: map[string]time.Time{}, commits: map[string]outcome{}, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		for turn := 0; ctx.Err() == nil; turn++ {
			a.settleThrough(ctx, c.members[turn%c.servers])
			wait.Sleep(ctx, 3*meanPause)
		}
	})
	return a
}

// settleThrough gives up at the first failure, since faults are under way.
func (a *administrator) settleThrough(ctx context.Context, m *member) {
	a.atWork.Lock()
	defer a.atWork.Unlock()
	_ = m.visit(ctx, time.Second, func(ctx context.Context, c *client.Client, s *client.Session) error {
		ids, err := m.inDoubt(ctx)
		for _, id := range ids {
			if since, known := a.seen[id]; !known {
				a.seen[id] = time.Now()
			} else if err == nil && time.Since(since) > 2*a.cluster.lease {
				err = a.commit(ctx, c, s, id)
			}
		}
		return err
	})
}

func (a *administrator) commit(ctx context.Context, c *client.Client, s *client.Session, id string) error {
	earlier, tried := a.commits[id]
	if !tried {
		if _, err := s.Acquire(ctx, orderKey(id), client.LockOptions{NoWait: true}); err == nil {
			a.cluster.complain("the in-doubt transaction %s has lost its lock", id)
		} else if !errors.Is(err, client.Locked) {
			return err
		}
	}
	err := c.Tx(id).Commit(ctx)
	result := outcomeOf(err, client.NotFound)
	if !tried && result == refused {
		a.cluster.complain("the in-doubt transaction %s vanished before its commit", id)
	}
	if !tried || earlier != succeeded {
		a.commits[id] = result
	}
	return err
}

// checkInDoubt compares a member's list with the prepares that were acknowledged before it was read.
func checkInDoubt(events []event, commits map[string]outcome, listed []string) (err error) {
	for _, e := range events {
		if _, tried := commits[e.Key]; e.Kind == prepared && !tried && !slices.Contains(listed, e.Key) {
			err = errors.Join(err, fmt.Errorf("the in-doubt transaction %s has vanished", e.Key))
		}
	}
	for _, id := range listed {
		if result, tried := commits[id]; tried && result == succeeded {
			err = errors.Join(err, fmt.Errorf("the committed transaction %s is in doubt again", id))
		}
	}
	return err
}
