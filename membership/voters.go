package membership

import (
	"cmp"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// A raftServer is one server of raft's configuration, as the leader sees it.
type raftServer struct {
	id            string
	weight        int
	state         roster.State // empty if it has not joined
	disk          roster.Disk
	voter, leader bool
	reachable     bool
	caughtUp      bool
}

// yes orders true before false.
func yes(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// byPreference puts working disks first, then the heaviest, and incumbents before
// their equals.
func byPreference(a, b raftServer) int {
	return cmp.Or(yes(a.disk.Works(), b.disk.Works()), cmp.Compare(b.weight, a.weight), yes(a.voter, b.voter), yes(a.leader, b.leader), cmp.Compare(a.id, b.id))
}

func where(raftServers []raftServer, keep func(raftServer) bool) []raftServer {
	return slices.DeleteFunc(slices.Clone(raftServers), func(s raftServer) bool { return !keep(s) })
}

// wantedVoters chooses so that the side with most weight is, as a rule, the
// side with most votes. The best comes first.
func wantedVoters(raftServers []raftServer) []raftServer {
	raftServers = slices.SortedFunc(slices.Values(raftServers), byPreference)
	voters := where(raftServers, func(s raftServer) bool { return s.voter })
	leaving := slices.ContainsFunc(voters, func(s raftServer) bool { return s.state == roster.Left })
	// A silent voter keeps its place until its lease expires, unless another's
	// leave makes every vote count now.
	fit := where(raftServers, func(s raftServer) bool {
		return s.state == roster.Alive && (s.reachable && (s.voter || s.caughtUp) || s.voter && !leaving)
	})
	switch {
	case len(fit) >= 5 && fit[2].weight+fit[3].weight+fit[4].weight > fit[0].weight+fit[1].weight:
		return fit[:5]
	case len(fit) >= 3:
		return fit[:3]
	case !leaving && len(fit) == 0:
		return voters
	case !leaving && len(voters) >= 3:
		// A failure never shrinks the set below three: the failed may return.
		absent := where(voters, func(s raftServer) bool { return s.state != roster.Alive })
		slices.SortStableFunc(absent, func(a, b raftServer) int { return cmp.Or(yes(a.leader, b.leader), yes(a.reachable, b.reachable)) })
		return append(fit, absent...)[:3]
	case len(fit) == 0:
		// All are leaving. The last keeps the state.
		return where(raftServers, func(s raftServer) bool { return s.leader })
	}
	// Two voters would need both, so one of two members votes alone.
	return fit[:1]
}

// nextChange returns one step toward the wanted voters, or 0 if there is none
// that leaves a majority of the voters reachable. Promotions come first and the
// leader goes last.
func nextChange(raftServers []raftServer) (roster.Change, string) {
	wanted := wantedVoters(raftServers)
	voters := where(raftServers, func(s raftServer) bool { return s.voter })
	for _, s := range wanted {
		if !s.voter && hasMajority(append(slices.Clone(voters), s)) {
			return roster.Promote, s.id
		}
	}
	surplus := where(voters, func(s raftServer) bool { return !slices.Contains(wanted, s) })
	if len(surplus) == 0 || len(voters)-len(surplus) < len(wanted) {
		return 0, ""
	}
	first := slices.MinFunc(surplus, func(a, b raftServer) int {
		return cmp.Or(yes(b.reachable, a.reachable), yes(b.leader, a.leader), cmp.Compare(a.id, b.id))
	})
	if !hasMajority(where(voters, func(s raftServer) bool { return s != first })) {
		return 0, ""
	}
	if !first.leader {
		return roster.Demote, first.id
	}
	// A leader that demoted itself would leave the others to time out.
	if heirs := where(wanted, func(s raftServer) bool { return s.reachable && s.caughtUp }); len(heirs) > 0 {
		return roster.HandOver, heirs[0].id
	}
	return 0, ""
}

func hasMajority(voters []raftServer) bool {
	return len(where(voters, func(s raftServer) bool { return s.reachable })) > len(voters)/2
}
