package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testnet"
)

const mostAtOnce = 7

type fault struct {
	harm
	victim        *member
	other         *testnet.Host
	after, length time.Duration
}

// A tally counts by name.
type tally map[string]int

func (t tally) total() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprintf("%s ×%d", name, t[name]))
	}
	return strings.Join(parts, ", ")
}

// A schedule deals harms as from a deck, so that even a short run meets them all.
type schedule struct {
	cluster *cluster
	random  *rand.Rand
	deck    []harm
}

// nextRound has faults that overlap, and end on either side of a lease.
func (s *schedule) nextRound() []fault {
	c := s.cluster
	round := make([]fault, 1+s.random.IntN(mostAtOnce))
	for i := range round {
		if len(s.deck) == 0 {
			s.deck = harmsOn(c.log)
			s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
		}
		victim := c.members[s.random.IntN(len(c.members))]
		others := slices.DeleteFunc(c.net.Hosts(), func(h *testnet.Host) bool { return h == victim.host })
		round[i] = fault{s.deck[0], victim, others[s.random.IntN(len(others))], s.upTo(c.lease / 2), s.upTo(c.lease * 3 / 2)}
		s.deck = s.deck[1:]
	}
	return round
}

func (s *schedule) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d))).Round(time.Millisecond)
}

// suffer returns when the faults are over. One that finds no target is not counted.
func (c *cluster) suffer(ctx context.Context, round []fault, done tally) error {
	errs := make([]error, len(round))
	var running sync.WaitGroup
	for i, f := range round {
		running.Go(func() {
			sleep(ctx, f.after)
			errs[i] = f.inflict(f.victim, f.other, func() { sleep(ctx, f.length) })
		})
	}
	running.Wait()
	for i, f := range round {
		if errors.Is(errs[i], errNoTarget) {
			errs[i] = nil
		} else {
			done[f.name]++
		}
	}
	return errors.Join(errs...)
}

func describe(round []fault) string {
	var parts []string
	for _, f := range round {
		parts = append(parts, fmt.Sprintf("%s %s (+%s, %s)", f.name, f.victim.name, f.after, f.length))
	}
	return strings.Join(parts, "; ")
}

// torment has the cluster suffer rounds of faults. It must heal by itself after each.
func (c *cluster) torment(ctx context.Context, seed uint64, faults int) error {
	s := &schedule{cluster: c, random: rand.New(rand.NewPCG(seed, 0))}
	admin := c.startAdministrator(ctx)
	defer admin.stop()
	done, rounds, began, slowest := tally{}, 0, time.Now(), time.Duration(0)
	for ; done.total() < faults; rounds++ {
		round := s.nextRound()
		c.say("%s %s", time.Now().Format("15:04:05.000"), describe(round))
		if err := c.suffer(ctx, round, done); err != nil {
			return err
		}
		over := time.Now()
		if err := c.awaitHealth(ctx); err != nil {
			return fmt.Errorf("after %d faults: %w", done.total(), err)
		}
		slowest = max(slowest, time.Since(over))
	}
	c.say("%d faults in %d rounds and %s: %s", done.total(), rounds, time.Since(began).Round(time.Second), done)
	c.say("the slowest healing took %s", slowest.Round(time.Millisecond))
	return c.audit(ctx, admin, rounds)
}
