package membership

import (
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

func TestVotesLeaveADiskThatDoesNotWork(t *testing.T) {
	for what, c := range map[string]struct {
		weights []int
		member  string
		disk    roster.Disk
		silent  bool // raft waits for that disk
		during  string
		after   string
	}{
		"full, with a spare":          {[]int{10, 10, 10, 10}, "b", roster.DiskFull, true, "acd", "acd"},
		"stalled, with a light spare": {[]int{10, 10, 10, 0}, "b", roster.DiskStalled, true, "acd", "abc"},
		"full before raft notices":    {[]int{10, 10, 10, 3}, "c", roster.DiskFull, false, "abd", "abc"},
		"the leader's":                {[]int{10, 10, 10, 10}, "a", roster.DiskFull, false, "bcd", "bcd"},
		"the sole voter's":            {[]int{10, 3}, "a", roster.DiskFull, false, "b", "a"},
		"with no spare":               {[]int{10, 10, 10}, "b", roster.DiskFailing, true, "abc", "abc"},
		"one of five":                 {[]int{10, 10, 10, 10, 10, 10}, "b", roster.DiskFailing, true, "acdef", "acdef"},
		"merely slow":                 {[]int{10, 10, 10, 10}, "b", roster.DiskSlow, false, "abc", "abc"},
		"the spare's":                 {[]int{10, 10, 10, 10}, "d", roster.DiskFull, true, "abc", "abc"},
	} {
		t.Run(what, func(t *testing.T) {
			raftServers := founded(c.weights...)
			raftServers.settle(t)
			s := raftServers.at(c.member)
			s.disk, s.reachable, s.caughtUp = c.disk, !c.silent, !c.silent
			raftServers.want(t, c.during)
			s.disk, s.reachable, s.caughtUp = roster.DiskOK, true, true
			raftServers.want(t, c.after)
		})
	}
}

func TestVotesStayWhenAllDisksAreFull(t *testing.T) {
	raftServers := founded(10, 10, 10, 10)
	raftServers.want(t, "abc")
	for i := range raftServers {
		raftServers[i].disk = roster.DiskFull
	}
	raftServers.want(t, "abc")
}
