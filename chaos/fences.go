package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// lapseLine also matches a locator or an idle app that outlives the loss of its lease.
var lapseLine = regexp.MustCompile(`(?m)^time=(\S+) level=(?:ERROR msg="fenced: |WARN msg="the cluster has no quorum).*\n`)

var errNeedlessFence = errors.New("lost its lease while it and a majority were healthy")

// newLapses returns the times at which m has lost its lease since the last call.
func (m *member) newLapses() (times []time.Time, err error) {
	log, err := os.ReadFile(m.logPath())
	if err != nil {
		return nil, err
	}
	log, start := log[m.judged:], m.judged
	for _, found := range lapseLine.FindAllSubmatchIndex(log, -1) {
		at, err := time.Parse(time.RFC3339, string(log[found[2]:found[3]]))
		if err != nil {
			return nil, err
		}
		times, m.judged = append(times, at), start+found[1]
	}
	return times, nil
}

// checkFences judges each loss of a lease once. A member that has lost its
// lease, for whatever reason, is no help to the others.
func (c *cluster) checkFences() (err error) {
	lapses := map[*member][]time.Time{}
	for _, m := range c.members {
		if lapses[m], err = m.newLapses(); err != nil {
			return err
		}
		for _, at := range lapses[m] {
			c.account.lapsed(m.name, span{at, time.Now()})
		}
	}
	for _, m := range c.members {
		for _, at := range lapses[m] {
			err = errors.Join(err, c.judge(m, at))
		}
	}
	return err
}

func (c *cluster) judge(m *member, at time.Time) error {
	window := c.account.window(at)
	s := c.account.during(window, c.stallWatcher.stalled(window))
	verdict := s.reason(m.name, c.lease)
	facts := fmt.Sprintf("at %s: %s", at.Format(clock), s)
	c.score.add(lostLeases, string(verdict), 1)
	c.timeline.Printf("%s lost its lease (%s) %s", m.name, verdict, facts)
	switch {
	case verdict == needless && !c.crowded:
		return fmt.Errorf("%s %w, %s", m.name, errNeedlessFence, facts)
	case verdict == needless || verdict == machineStalled:
		c.say("not judged, since the machine is too busy: %s lost its lease %s", m.name, facts)
	}
	return nil
}

func (s situation) String() string {
	var votes []string
	for _, v := range s.votes {
		votes = append(votes, v.String())
	}
	slices.Sort(votes)
	return fmt.Sprintf("faulted %v; votes %v; the machine stalled for %s", s.faulted, slices.Compact(votes), s.stalled.Round(time.Millisecond))
}

func (s voteView) String() string { return fmt.Sprintf("%v led by %q", s.voters, s.leader) }

// watchVotes keeps the account told of the votes, as each member sees them.
func (c *cluster) watchVotes() (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	for _, m := range c.members {
		if c.log == onPostgres {
			c.account.saw(m.name, voteView{voters: []string{databaseName}})
			continue
		}
		watching.Go(func() {
			for ; ctx.Err() == nil; wait.Sleep(ctx, c.lease/10) {
				if votes, err := m.seesVotes(ctx); err == nil && c.account.saw(m.name, votes) {
					c.timeline.Printf("%s sees the voters %s", m.name, votes)
				}
			}
		})
	}
	return func() error { cancel(); watching.Wait(); return nil }
}
