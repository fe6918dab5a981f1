package membership

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// TestMain fixes the seed. -rapid.seed and -rapid.checks on the command line explore further.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true"), flag.Set("rapid.checks", "2000")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A table has the seats "a", "b" and so on, as they really are.
type table []seat

// founded has a leader "a" who votes alone.
func founded(weights ...int) (seats table) {
	for i, weight := range weights {
		seats = append(seats, seat{id: string(rune('a' + i)), weight: weight, state: roster.Alive, voter: i == 0, leader: i == 0, reachable: true, caughtUp: true})
	}
	return seats
}

func (seats table) at(id string) *seat { return &seats[id[0]-'a'] }

func (seats table) ids(keep func(seat) bool) (ids string) {
	for _, s := range where(seats, keep) {
		ids += s.id
	}
	return ids
}

func (seats table) voters() string { return seats.ids(func(s seat) bool { return s.voter }) }

func (seats table) crash(id string) { seats.at(id).reachable, seats.at(id).caughtUp = false, false }

func (seats table) safe() bool {
	return 2*len(seats.ids(func(s seat) bool { return s.voter && s.reachable })) > len(seats.voters()) &&
		len(seats.ids(func(s seat) bool { return s.leader && s.voter && s.reachable })) == 1
}

// settle takes a leader's steps, checks each, and returns the fewest voters on the way.
func (seats table) settle(t rapid.TB) (fewest int) {
	t.Helper()
	fewest = len(seats.voters())
	for range 3 * len(seats) {
		hoped := slices.Clone(seats)
		for i := range hoped {
			hoped[i].reachable, hoped[i].caughtUp = true, true
		}
		change, id := nextChange(seats)
		if needed, _ := nextChange(hoped); needed == 0 || change == 0 {
			return fewest
		}
		if s := seats.at(id); change != roster.Demote && (!s.reachable || !s.caughtUp || s.state != roster.Alive) {
			t.Fatalf("change %d favours %+v", change, *s)
		}
		for i := range seats {
			if s := &seats[i]; change == roster.HandOver {
				s.leader = s.id == id
			} else if s.id == id {
				s.voter = change == roster.Promote
			}
		}
		if fewest = min(fewest, len(seats.voters())); !seats.safe() {
			t.Fatalf("change %d of %s leaves no leader with a majority: %+v", change, id, seats)
		}
	}
	t.Fatalf("the voters never settle: %+v", seats)
	return 0
}

func (seats table) want(t *testing.T, voters string) {
	t.Helper()
	if seats.settle(t); seats.voters() != voters {
		t.Fatalf("the voters are %s, want %s: %+v", seats.voters(), voters, seats)
	}
}

func TestVotersFollowWeight(t *testing.T) {
	for _, c := range []struct {
		weights []int
		voters  string
	}{
		{[]int{10}, "a"},
		{[]int{10, 10}, "a"},
		{[]int{3, 10}, "b"},
		{[]int{3, 3, 10}, "abc"},
		{[]int{3, 3, 10, 10}, "acd"},
		{[]int{3, 3, 10, 10, 10}, "cde"},
		{[]int{10, 10, 1, 1, 1}, "abc"},
		{[]int{1, 1, 1, 10, 10}, "ade"},
		{[]int{10, 10, 10, 10}, "abc"},
		{[]int{10, 10, 10, 10, 10, 10}, "abcde"},
		{[]int{0, 10, 10}, "abc"},
		{[]int{0, 10, 10, 1}, "bcd"},
	} {
		t.Run(fmt.Sprint(c.weights), func(t *testing.T) { founded(c.weights...).want(t, c.voters) })
	}
}

func TestAFailedVoterIsReplacedOrKept(t *testing.T) {
	seats := founded(10, 10, 10, 3)
	seats.want(t, "abc")
	seats.crash("b")
	seats.want(t, "abc")
	seats.at("b").state = roster.Failed
	seats.want(t, "acd")
	seats.crash("c")
	seats.at("c").state = roster.Failed
	seats.want(t, "acd")
}

func TestALeaveJustAfterACrashKeepsAQuorum(t *testing.T) {
	for leaver, heir := range map[string]string{"a": "c", "c": "a"} {
		seats := founded(10, 10, 10)
		seats.want(t, "abc")
		seats.crash("b")
		seats.at(leaver).state = roster.Left
		seats.want(t, heir)
	}
}

var anyWeights = rapid.SliceOfN(rapid.SampledFrom([]int{10, 3, 1, 0, 100}), 1, 8)

func TestEveryStepIsSafeFromAnyStart(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		seats := founded(anyWeights.Draw(t, "weights")...)
		for i := range seats {
			s := &seats[i]
			s.state = rapid.SampledFrom([]roster.State{roster.Alive, roster.Alive, roster.Failed, roster.Left, ""}).Draw(t, "state")
			if !s.leader {
				health := rapid.IntRange(0, 3).Draw(t, "health")
				s.voter, s.reachable, s.caughtUp = rapid.Bool().Draw(t, "voter"), health < 3, health < 2
			}
		}
		if !seats.safe() {
			t.Skip("there could be no leader")
		}
		before, leaving := len(seats.voters()), seats.ids(func(s seat) bool { return s.voter && s.state == roster.Left })
		if fewest := seats.settle(t); leaving == "" && fewest < min(before, 3) && before != 2 {
			t.Fatalf("failures shrank %d voters to %d", before, fewest)
		}
	})
}

func TestMembersLeaveOneByOneDownToTheLast(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		seats := founded(anyWeights.Draw(t, "weights")...)
		seats.settle(t)
		order := rapid.Permutation(slices.Clone(seats)).Draw(t, "order")
		if first := order[0]; len(order) >= 3 && !first.leader && rapid.Bool().Draw(t, "the first crashes") {
			seats.crash(first.id)
			order = order[1:]
		}
		for _, leaver := range order[:len(order)-1] {
			seats.at(leaver.id).state = roster.Left
			if seats.settle(t); seats.at(leaver.id).voter {
				t.Fatalf("%s kept its vote: %+v", leaver.id, seats)
			}
			if seats.crash(leaver.id); !seats.safe() {
				t.Fatalf("the quorum left with %s: %+v", leaver.id, seats)
			}
		}
	})
}

func TestHealthyMembersEndWithTheHeaviestVoting(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		seats := founded(anyWeights.Draw(t, "weights")...)
		for i := 1; i < len(seats); i++ {
			seats[i].voter = rapid.Bool().Draw(t, "voter")
		}
		seats.settle(t)
		if n := len(seats.voters()); len(seats) < 3 && n != 1 || len(seats) >= 3 && n != 3 && n != 5 {
			t.Fatalf("%d of %d vote", n, len(seats))
		}
		for _, voter := range seats {
			if heavier := seats.ids(func(s seat) bool { return voter.voter && !s.voter && s.weight > voter.weight }); heavier != "" {
				t.Fatalf("%s votes, and not %s: %+v", voter.id, heavier, seats)
			}
		}
	})
}
