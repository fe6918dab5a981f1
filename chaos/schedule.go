package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testnet"
)

const (
	mostInStorm = 7
	mostOnOne   = 3
	// costlyEvery says which shuffles of the deck have the costly kinds of fault.
	costlyEvery = 3
)

type fault struct {
	faultKind
	victim        *member
	other         *testnet.Host
	after, length time.Duration
}

func (f fault) last(ctx context.Context) { wait.Sleep(ctx, f.length) }

func (f fault) String() string {
	return fmt.Sprintf("%s: %s, %s (+%s, %s)", f.name, f.victim.name, f.victim.cluster.nameOf(f.other), f.after, f.length)
}

type round struct {
	faults  []fault
	appMode appMode
}

func (r round) String() string {
	var parts []string
	for _, f := range r.faults {
		parts = append(parts, f.String())
	}
	if r.appMode != busy {
		parts = append(parts, "an app is "+string(r.appMode))
	}
	return strings.Join(parts, "; ")
}

// A schedule deals kinds of fault as from a deck, so that even a short run meets them all.
type schedule struct {
	cluster    *cluster
	random     *rand.Rand
	faultKinds []faultKind
	deck       []faultKind
	shuffles   int
}

// draw takes the first fault that fits, and shuffles in more if there is none.
func (s *schedule) draw(fits func(faultKind) bool) (_ faultKind, found bool) {
	for slices.ContainsFunc(s.faultKinds, fits) {
		if i := slices.IndexFunc(s.deck, fits); i >= 0 {
			h := s.deck[i]
			s.deck = slices.Delete(s.deck, i, i+1)
			return h, true
		}
		// What could not be dealt stays, but does not pile up.
		more := slices.DeleteFunc(slices.Clone(s.faultKinds), func(h faultKind) bool {
			return h.costly && s.shuffles%costlyEvery != 0 || slices.ContainsFunc(s.deck, func(left faultKind) bool { return left.name == h.name })
		})
		s.random.Shuffle(len(more), func(i, j int) { more[i], more[j] = more[j], more[i] })
		s.deck, s.shuffles = append(s.deck, more...), s.shuffles+1
	}
	return faultKind{}, false
}

// nextRound is a scenario, a storm or faults of one member. A storm's faults end on
// either side of a lease. One member's last long enough to fence the others, if
// they depend on it, and it is often the leader.
func (s *schedule) nextRound(leader *member, mixed bool) (r round) {
	c := s.cluster
	// The same numbers are drawn whoever leads.
	only, onLeader, storm := s.anyOf(c.members), s.random.IntN(3) == 0, s.random.IntN(2) == 0
	if onLeader && leader != nil {
		only = leader
	}
	most, shortest := mostOnOne, c.lease*3/4
	if storm {
		most, shortest = mostInStorm, 0
	}
	for range 1 + s.random.IntN(most) {
		h, found := s.draw(func(h faultKind) bool { return (!mixed || !h.breaksRelease) && (!h.scenario || len(r.faults) == 0) })
		if !found {
			break
		}
		if h.scenario {
			return round{faults: []fault{s.aim(h, only, 0, 0)}}
		}
		if storm {
			only = s.anyOf(c.members)
		}
		r.faults = append(r.faults, s.aim(h, only, c.lease/2, shortest))
	}
	if r.appMode = []appMode{busy, busy, idle, inDoubt}[s.random.IntN(4)]; mixed && r.appMode == inDoubt {
		r.appMode = idle // the release takes such an app for idle
	}
	return r
}

func (s *schedule) aim(h faultKind, m *member, latest, shortest time.Duration) fault {
	c := s.cluster
	others := slices.DeleteFunc(c.net.Hosts(), func(h *testnet.Host) bool { return h == m.host })
	return fault{h, m, others[s.random.IntN(len(others))], s.between(0, latest), s.between(shortest, c.lease*3/2)}
}

func (s *schedule) anyOf(members []*member) *member { return members[s.random.IntN(len(members))] }

func (s *schedule) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(s.random.Int64N(int64(most-least)+1))).Round(time.Millisecond)
}
