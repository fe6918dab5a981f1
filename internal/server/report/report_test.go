package report

import (
	"errors"
	"strconv"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

func TestTheExitCodeOfAStop(t *testing.T) {
	request, transaction := drain.Work{Kind: "request"}, drain.Work{Kind: "transaction"}
	for name, c := range map[string]struct {
		end       ending
		abandoned []drain.Work
		want      int
	}{
		"no app was started":                      {ending{stopDecides: true}, nil, 0},
		"the app died of its stop signal":         {ending{stopDecides: true, appCode: new(143)}, nil, 0},
		"the app failed as it stopped":            {ending{stopDecides: true, appCode: new(3)}, nil, 3},
		"work was abandoned":                      {ending{stopDecides: true, appCode: new(3)}, []drain.Work{request}, 124},
		"another's signal killed the app":         {ending{appCode: new(143)}, nil, 143},
		"the app crashed with work":               {ending{appCode: new(3)}, []drain.Work{request}, 3},
		"the app exited 0 and cut a request":      {ending{appCode: new(0)}, []drain.Work{request}, 124},
		"the app exited 0 and gave up its own":    {ending{appCode: new(0)}, []drain.Work{transaction}, 0},
		"the same, but at a signal to both of us": {ending{appCode: new(0), signalled: true}, []drain.Work{transaction}, 124},
		"the supervisor failed":                   {ending{failure: errors.New("x"), appCode: new(3)}, []drain.Work{request}, 125},
		"the next app's program was gone":         {ending{failure: supervise.ErrNotFound}, nil, 127},
		"fencing comes before all":                {ending{fenced: errors.New("x"), failure: errors.New("y")}, []drain.Work{request}, 123},
	} {
		r := Report{Report: drain.Report{Abandoned: c.abandoned}}
		if !r.Clean() {
			r.ExitCode = ExitAbandoned
		}
		c.end.stopSignal = syscall.SIGTERM
		if r.setExitCode(c.end); r.ExitCode != c.want {
			t.Errorf("%s: exit code %d, want %d", name, r.ExitCode, c.want)
		}
	}
}

func TestWhoseLossWouldStopTheCluster(t *testing.T) {
	// A voter is well (v), has a slow (s) or full (f) disk, or is dead (d); n has no vote.
	for voters, want := range map[string]string{"v": "!", "vv": "!!", "vvvn": "....", "vvs": "...", "vvf": "!!.", "vvdn": "!!..", "vfd": "!!!", "f": "!", "vvvvd": "....."} {
		var known []roster.Member
		var servers []roster.Server
		disks := map[string]roster.Disk{}
		for i, kind := range voters {
			id := strconv.Itoa(i)
			known = append(known, roster.Member{Profile: roster.Profile{ID: id}, State: map[bool]roster.State{false: roster.Alive, true: roster.Failed}[kind == 'd']})
			servers = append(servers, roster.Server{ID: id, Voter: kind != 'n'})
			disks[id] = map[rune]roster.Disk{'s': roster.DiskSlow, 'f': roster.DiskFull}[kind]
		}
		members, got := make([]Member, len(known)), ""
		addVotes(members, known, servers, disks)
		for _, m := range members {
			got += map[bool]string{false: ".", true: "!"}[m.Critical]
		}
		if got != want {
			t.Errorf("%s: critical = %s, want %s", voters, got, want)
		}
	}
}

func TestAnUnknownCountOfDoubtIsLeftOutOfTheMetrics(t *testing.T) {
	status := Status{Unsettled: Unsettled{InDoubt: []Doubt{{ID: "t1"}, {ID: "probe", Count: 2}}}}
	if got := transactionCounts(status)["in-doubt"]; got != 3 {
		t.Errorf("in doubt: %v", got)
	}
	status.InDoubt[1].Error = "down"
	if got, shown := transactionCounts(status)["in-doubt"]; shown {
		t.Errorf("in doubt, with a probe that fails: %v", got)
	}
}
