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

// A table has the servers "a", "b" and so on, as they really are.
type table []raftServer

// founded has a leader "a" who votes alone.
func founded(weights ...int) (raftServers table) {
	for i, weight := range weights {
		raftServers = append(raftServers, raftServer{id: string(rune('a' + i)), weight: weight, state: roster.Alive, voter: i == 0, leader: i == 0, reachable: true, caughtUp: true})
	}
	return raftServers
}

func (raftServers table) at(id string) *raftServer { return &raftServers[id[0]-'a'] }

func (raftServers table) ids(keep func(raftServer) bool) (ids string) {
	for _, s := range where(raftServers, keep) {
		ids += s.id
	}
	return ids
}

func (raftServers table) voters() string {
	return raftServers.ids(func(s raftServer) bool { return s.voter })
}

func (raftServers table) crash(id string) {
	raftServers.at(id).reachable, raftServers.at(id).caughtUp = false, false
}

func (raftServers table) safe() bool {
	return 2*len(raftServers.ids(func(s raftServer) bool { return s.voter && s.reachable })) > len(raftServers.voters()) &&
		len(raftServers.ids(func(s raftServer) bool { return s.leader && s.voter && s.reachable })) == 1
}

// settle takes a leader's steps, checks each, and returns the fewest voters on the way.
func (raftServers table) settle(t rapid.TB) (fewest int) {
	t.Helper()
	fewest = len(raftServers.voters())
	for range 3 * len(raftServers) {
		hoped := slices.Clone(raftServers)
		for i := range hoped {
			hoped[i].reachable, hoped[i].caughtUp = true, true
		}
		change, id := nextChange(raftServers)
		if needed, _ := nextChange(hoped); needed == 0 || change == 0 {
			return fewest
		}
		if s := raftServers.at(id); change != roster.Demote && (!s.reachable || !s.caughtUp || s.state != roster.Alive) {
			t.Fatalf("change %d favours %+v", change, *s)
		}
		for i := range raftServers {
			if s := &raftServers[i]; change == roster.HandOver {
				s.leader = s.id == id
			} else if s.id == id {
				s.voter = change == roster.Promote
			}
		}
		if fewest = min(fewest, len(raftServers.voters())); !raftServers.safe() {
			t.Fatalf("change %d of %s leaves no leader with a majority: %+v", change, id, raftServers)
		}
	}
	t.Fatalf("the voters never settle: %+v", raftServers)
	return 0
}

func (raftServers table) want(t *testing.T, voters string) {
	t.Helper()
	if raftServers.settle(t); raftServers.voters() != voters {
		t.Fatalf("the voters are %s, want %s: %+v", raftServers.voters(), voters, raftServers)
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
	raftServers := founded(10, 10, 10, 3)
	raftServers.want(t, "abc")
	raftServers.crash("b")
	raftServers.want(t, "abc")
	raftServers.at("b").state = roster.Failed
	raftServers.want(t, "acd")
	raftServers.crash("c")
	raftServers.at("c").state = roster.Failed
	raftServers.want(t, "acd")
}

func TestALeaveJustAfterACrashKeepsAQuorum(t *testing.T) {
	for leaver, successor := range map[string]string{"a": "c", "c": "a"} {
		raftServers := founded(10, 10, 10)
		raftServers.want(t, "abc")
		raftServers.crash("b")
		raftServers.at(leaver).state = roster.Left
		raftServers.want(t, successor)
	}
}

var anyWeights = rapid.SliceOfN(rapid.SampledFrom([]int{10, 3, 1, 0, 100}), 1, 8)

func TestEveryStepIsSafeFromAnyStart(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		raftServers := founded(anyWeights.Draw(t, "weights")...)
		for i := range raftServers {
			s := &raftServers[i]
			s.state = rapid.SampledFrom([]roster.State{roster.Alive, roster.Alive, roster.Failed, roster.Left, ""}).Draw(t, "state")
			if !s.leader {
				health := rapid.IntRange(0, 3).Draw(t, "health")
				s.voter, s.reachable, s.caughtUp = rapid.Bool().Draw(t, "voter"), health < 3, health < 2
			}
		}
		if !raftServers.safe() {
			t.Skip("there could be no leader")
		}
		before, leaving := len(raftServers.voters()), raftServers.ids(func(s raftServer) bool { return s.voter && s.state == roster.Left })
		if fewest := raftServers.settle(t); leaving == "" && fewest < min(before, 3) && before != 2 {
			t.Fatalf("failures shrank %d voters to %d", before, fewest)
		}
	})
}

func TestMembersLeaveOneByOneDownToTheLast(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		raftServers := founded(anyWeights.Draw(t, "weights")...)
		raftServers.settle(t)
		order := rapid.Permutation(slices.Clone(raftServers)).Draw(t, "order")
		if first := order[0]; len(order) >= 3 && !first.leader && rapid.Bool().Draw(t, "the first crashes") {
			raftServers.crash(first.id)
			order = order[1:]
		}
		for _, leaver := range order[:len(order)-1] {
			raftServers.at(leaver.id).state = roster.Left
			if raftServers.settle(t); raftServers.at(leaver.id).voter {
				t.Fatalf("%s kept its vote: %+v", leaver.id, raftServers)
			}
			if raftServers.crash(leaver.id); !raftServers.safe() {
				t.Fatalf("the quorum left with %s: %+v", leaver.id, raftServers)
			}
		}
	})
}

func TestHealthyMembersEndWithTheHeaviestVoting(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		raftServers := founded(anyWeights.Draw(t, "weights")...)
		for i := 1; i < len(raftServers); i++ {
			raftServers[i].voter = rapid.Bool().Draw(t, "voter")
		}
		raftServers.settle(t)
		if n := len(raftServers.voters()); len(raftServers) < 3 && n != 1 || len(raftServers) >= 3 && n != 3 && n != 5 {
			t.Fatalf("%d of %d vote", n, len(raftServers))
		}
		for _, voter := range raftServers {
			if heavier := raftServers.ids(func(s raftServer) bool { return voter.voter && !s.voter && s.weight > voter.weight }); heavier != "" {
				t.Fatalf("%s votes, and not %s: %+v", voter.id, heavier, raftServers)
			}
		}
	})
}
