package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// The members are upgraded within this part of a cluster's faults.
	mixedPart = 5
	// The copies are compared after so many rounds, and after each upgrade.
	roundsPerComparison = 5
	bulkStride          = 50
)

// runFaults injects rounds of faults. The cluster must heal by itself after each.
func (c *cluster) runFaults(ctx context.Context, seed uint64, faults int, faultKinds []faultKind) error {
	s := &schedule{cluster: c, random: rand.New(rand.NewPCG(seed, 0)), faultKinds: faultKinds}
	c.later(c.watchVotes())
	admin := c.startAdministrator(ctx)
	defer admin.stop()
	rounds := 0
	for done := 0; done < faults || len(c.oldMembers()) > 0; rounds++ {
		old := c.oldMembers()
		r := s.nextRound(c.leader(ctx), len(old) > 0)
		if done >= faults {
			r = round{}
		}
		due := (len(c.members) - len(old)) * faults / mixedPart / len(c.members)
		upgrading := len(old) > 0 && (len(r.faults) == 0 || done >= due && !r.faults[0].scenario)
		if upgrading {
			r.faults = append(r.faults, s.aim(upgrade, s.anyOf(old), c.lease/2, 0))
		}
		n, err := c.play(ctx, r)
		done += n
		if err == nil && (upgrading || (rounds+1)%roundsPerComparison == 0) {
			err = c.checkCopies(ctx, admin, bulkStride)
		}
		if err != nil {
			return fmt.Errorf("in round %d (%s): %w", rounds+1, r, err)
		}
	}
	return errors.Join(c.audit(ctx, admin, rounds), c.checkFences())
}

// leader is nil if there is none, or it is not known.
func (c *cluster) leader(ctx context.Context) *member {
	votes, _ := c.members[0].seesVotes(ctx)
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.name == votes.leader }); i >= 0 {
		return c.members[i]
	}
	return nil
}

// play returns when the cluster has healed, with the number of faults that found a target.
func (c *cluster) play(ctx context.Context, r round) (int, error) {
	c.timeline.Print("round: ", r)
	began := time.Now()
	if err := c.suspendingMember().setAppMode(r.appMode); err != nil {
		return 0, err
	}
	n, err := c.inject(ctx, r.faults)
	over := time.Now()
	if err = errors.Join(err, c.suspendingMember().setAppMode(busy)); err == nil {
		err = c.awaitHealth(ctx)
	}
	if err == nil {
		c.score.healed(time.Since(over))
	}
	c.score.add(checks, "rounds", 1)
	if c.account.during(span{began, over}, 0).hasMajority() {
		c.score.add(checks, "rounds with a healthy majority throughout", 1)
	}
	return n, errors.Join(err, c.checkFences(), c.takeProblems())
}

func (c *cluster) inject(ctx context.Context, faults []fault) (n int, err error) {
	var hits atomic.Int64
	err = atOnce(len(faults), func(i int) error {
		f := faults[i]
		wait.Sleep(ctx, f.after)
		c.account.noteFault(time.Now(), f.hurts(f)...)
		c.timeline.Print("begins: ", f)
		err := f.inflict(ctx, f)
		if errors.Is(err, errNoTarget) {
			c.timeline.Print("has no target: ", f)
			return nil
		}
		c.timeline.Print("is over: ", f)
		if f.name != upgrade.name {
			hits.Add(1)
			c.score.add(faultsSuffered, f.name, 1)
		}
		return err
	})
	return int(hits.Load()), err
}
