package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// scenarioLeases bounds a scenario's wait for what the cluster should do by itself.
const scenarioLeases = 5

var errKeptVote = errors.New("has kept its vote")

// cutOffIdleApp counts the times that the app outlives its lease, as it may.
func cutOffIdleApp(ctx context.Context, f fault) error {
	c := f.victim.cluster
	m := c.suspendingMember()
	if _, err := m.awaitAppMode(ctx, idle); err != nil {
		return err
	}
	return c.isolate(m, func() error {
		wait.Sleep(ctx, c.lease+f.length/4)
		if _, err := m.app(); err == nil {
			c.score.add(checks, "idle apps kept alive", 1)
		}
		return nil
	})
}

// cutOffAppInDoubt takes the app's key through another member, as soon as the
// administrator has committed the transaction.
func cutOffAppInDoubt(ctx context.Context, f fault) error {
	c := f.victim.cluster
	key, err := c.suspendingMember().awaitAppMode(ctx, inDoubt)
	if err != nil {
		return err
	}
	j, err := c.dir.newJournal("rival")
	if err != nil {
		return err
	}
	defer j.file.Close()
	return c.isolate(c.suspendingMember(), func() error {
		if c.members[0].visit(ctx, scenarioLeases*c.lease, func(ctx context.Context, _ *client.Client, s *client.Session) error {
			return j.hold(ctx, s, []string{key}, waitLimit, func(uint64) error { time.Sleep(meanPause); return nil })
		}) == nil {
			c.score.add(checks, "locks taken from an app in doubt", 1)
		}
		events, err := c.dir.events()
		return errors.Join(err, checkHistories(slices.DeleteFunc(events, func(e event) bool { return e.Key != key })))
	})
}

// fillDiskThenIsolate wants the vote of a member with a full disk to move to the
// spare, so that the cluster can bear one more failure.
func fillDiskThenIsolate(ctx context.Context, f fault) error {
	c, full := f.victim.cluster, f.victim
	others := slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return m == full })
	c.account.noteFault(time.Now(), full.name)
	return full.withFullDisk(func() error {
		waiting, cancel := context.WithTimeout(ctx, scenarioLeases*c.lease)
		defer cancel()
		began := time.Now()
		err := await(waiting, "the vote to move", func() error {
			votes, err := others[0].seesVotes(ctx)
			if err == nil && (slices.Contains(votes.voters, full.name) || len(votes.voters) != len(others)) {
				err = fmt.Errorf("%s %w with a full disk: the voters are %s", full.name, errKeptVote, votes)
			}
			return err
		})
		if stalled := c.stallWatcher.stalled(span{began, time.Now()}); err != nil && ctx.Err() == nil && (c.crowded || stalled > c.lease) {
			c.say("not judged, since the machine is too busy and stalled for %s: %v", stalled, err)
			return nil
		} else if err != nil {
			return err
		}
		return c.isolate(others[f.length.Milliseconds()%int64(len(others))], func() error { wait.Sleep(ctx, c.lease); return nil })
	})
}

func (c *cluster) isolate(m *member, meanwhile func() error) (err error) {
	c.account.noteFault(time.Now(), m.name)
	c.timeline.Printf("isolating %s", m.name)
	cutErr := c.cut(func() { err = meanwhile() }, func() error { return c.net.Isolate(m.host) })
	return errors.Join(cutErr, err)
}
