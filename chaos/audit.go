package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// audit ends the work and checks all of it. Each kind of job must have succeeded at least so often.
func (c *cluster) audit(ctx context.Context, admin *administrator, least int) error {
	admin.stop()
	if err := c.checkCopies(ctx, admin, 1); err != nil {
		return err
	}
	if err := c.dir.quieten(); err != nil {
		return err
	}
	j, err := c.dir.newJournal("auditor")
	if err != nil {
		return err
	}
	defer j.file.Close()
	before, err := c.dir.events()
	if err != nil {
		return err
	}
	var errs []error
	for _, m := range c.members[:c.servers] {
		var listed []string
		// A fault of the last round may have a late effect, such as a fence.
		if err := await(ctx, "the audit through "+m.name, func() (err error) {
			listed, err = c.inspect(ctx, j, m)
			return err
		}); err != nil {
			return err
		}
		errs = append(errs, checkInDoubt(before, admin.commits, listed), m.awaitExpiries(ctx))
	}
	events, err := c.dir.events()
	work := countWork(events)
	for name, n := range work {
		c.score.add(workDone, name, n)
	}
	c.score.add(workDone, "commit of an in-doubt transaction", len(admin.commits))
	return errors.Join(errors.Join(errs...), err, checkHistories(events), checkUnique(events), checkExpiries(events, c.leastOnceUpgraded(least)), checkEnough(work, least), checkCovered(work, c.leastOnceUpgraded(least)/prefixOdds))
}

// inspect takes every lock through m, which shows that none is stuck and brings
// m's copy up to date. It reads all there is, and returns what is in doubt.
func (c *cluster) inspect(ctx context.Context, j *journal, m *member) (inDoubt []string, err error) {
	entries := append(numbered(seatKey, seats), numbered(counterKey, counters)...)
	locks := append(numbered(seatKey, seats), numbered(accountKey, accounts)...)
	err = m.visit(ctx, waitLimit, func(ctx context.Context, supervisor *client.Client, s *client.Session) error {
		return j.hold(ctx, s, locks, waitLimit, func(token uint64) (err error) {
			for _, key := range entries {
				call := now()
				// A write is a barrier for the entries that no lock covers.
				if _, err := supervisor.Map(mapName).Put(ctx, "barrier", token); err != nil {
					return err
				}
				if err := j.readFresh(ctx, supervisor, key, call); err != nil {
					return err
				}
			}
			// This process is not fenced, so its sum counts only if it still had the locks afterwards.
			sumErr := bank{c.dir}.check()
			if _, err := supervisor.Map(mapName).Put(ctx, "barrier", token, client.IfHeld(locks[0], token)); err != nil {
				return err
			}
			if sumErr != nil {
				c.complain("%w", sumErr)
			}
			inDoubt, err = m.inDoubt(ctx)
			return err
		})
	})
	return inDoubt, err
}

func numbered(key func(int) string, n int) (keys []string) {
	for i := range n {
		keys = append(keys, key(i))
	}
	return keys
}

func countWork(events []event) tally {
	work := tally{}
	for _, e := range lastWords(events) {
		switch {
		case e.Kind == used:
		case e.Outcome == succeeded:
			work[string(e.Kind)]++
		default:
			work[fmt.Sprintf("%s (%s)", e.Kind, e.Outcome)]++
		}
	}
	return work
}

func checkEnough(work tally, least int) (err error) {
	for _, k := range []kind{written, swapped, transferred, claimed, prepared} {
		if n := work[string(k)]; n < least {
			err = errors.Join(err, fmt.Errorf("too little work to show anything: %s ×%d, of at least %d", k, n, least))
		}
	}
	return err
}

func checkCovered(work tally, least int) error {
	if n := work[string(covered)]; n < least {
		return fmt.Errorf("too little work to show anything: %s ×%d, of at least %d", covered, n, least)
	}
	return nil
}

func checkUnique(events []event) (err error) {
	owners := map[string]string{}
	for _, e := range events {
		if e.Kind != claimed {
			continue
		}
		if owner, taken := owners[e.Key]; taken {
			err = errors.Join(err, fmt.Errorf("the key %s was taken twice, for %s and %s", e.Key, owner, e.Value))
		}
		owners[e.Key] = e.Value
	}
	return err
}
