package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func second(s float64) time.Time {
	return time.Unix(1000, 0).Add(time.Duration(s * float64(time.Second)))
}

// The lease is 10 s, a leads a, b and c, and c loses its lease at second 100.
func TestExcuses(t *testing.T) {
	faulted := func(names ...string) func(*account) { return func(a *account) { a.noteFault(second(93), names...) } }
	sees := func(a *account, name string, at float64, voters, leader string) {
		a.saw(name, voteView{second(at), strings.Fields(voters), leader})
	}
	allSee := func(a *account, at float64, voters, leader string) {
		for _, name := range []string{"a", "b", "c", "d"} {
			sees(a, name, at, voters, leader)
		}
	}
	for name, c := range map[string]struct {
		before  func(*account)
		stalled time.Duration
		want    reason
	}{
		"nobody is faulted":          {faulted(), 0, needless},
		"it is faulted":              {faulted("c"), 0, wasFaulted},
		"a follower is":              {faulted("b"), 0, needless},
		"the leader is":              {faulted("a"), 0, needless},
		"a voter and the spare are":  {faulted("b", "d"), 0, needless},
		"two voters are":             {faulted("a", "b"), 0, noMajority},
		"it is faulted afterwards":   {func(a *account) { a.noteFault(second(100.1), "c") }, 0, needless},
		"it was well long before":    {func(a *account) { a.noteFault(second(80), "c"); a.allWell(second(89)) }, 0, needless},
		"it has only just healed":    {func(a *account) { a.noteFault(second(80), "c"); a.allWell(second(91)) }, 0, wasFaulted},
		"it has never healed":        {func(a *account) { a.noteFault(second(1), "c") }, 0, wasFaulted},
		"two voters in turn":         {func(a *account) { a.noteFault(second(80), "a"); a.allWell(second(92)); a.noteFault(second(95), "b") }, 0, noMajority},
		"its own lapse is no reason": {func(a *account) { a.lapsed("c", span{second(100), second(105)}) }, 0, needless},
		"another's lapse counts":     {func(a *account) { faulted("a")(a); a.lapsed("b", span{second(95), second(105)}) }, 0, noMajority},

		"the only voter is faulted":   {func(a *account) { allSee(a, 50, "a", "a"); faulted("a")(a) }, 0, noMajority},
		"the votes moved in time":     {func(a *account) { allSee(a, 50, "b c d", "b"); faulted("a", "b")(a) }, 0, needless},
		"the votes moved too late":    {func(a *account) { allSee(a, 95, "b c d", "b"); faulted("a", "b")(a) }, 0, noMajority},
		"two of four voters":          {func(a *account) { sees(a, "c", 95, "a b c d", "a"); faulted("b", "d")(a) }, 0, noMajority},
		"a faulted member's old view": {func(a *account) { sees(a, "b", 50, "b", "b"); faulted("b")(a) }, 0, needless},
		"the database is faulted":     {func(a *account) { allSee(a, 50, databaseName, ""); faulted(databaseName)(a) }, 0, noMajority},
		"the database alone is there": {func(a *account) { allSee(a, 50, databaseName, ""); faulted("a", "b", "d")(a) }, 0, needless},

		"it runs the release":      {func(a *account) { a.runsRelease("c", time.Time{}) }, 0, ranRelease},
		"its leader does":          {func(a *account) { a.runsRelease("a", time.Time{}) }, 0, ranRelease},
		"only a follower does":     {func(a *account) { a.runsRelease("b", time.Time{}) }, 0, needless},
		"its leader was upgraded":  {func(a *account) { a.runsRelease("a", second(50)) }, 0, needless},
		"a short stall":            {faulted("b"), 2 * time.Second, needless},
		"the same and an election": {faulted("a"), 2 * time.Second, machineStalled},
		"a long stall":             {faulted(), 3 * time.Second, machineStalled},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(10 * time.Second)
			allSee(a, 0, "a b c", "a")
			c.before(a)
			s := a.during(a.window(second(100)), c.stalled)
			if got := s.reason("c", a.lease); got != c.want {
				t.Errorf("got %q, want %q, with %s", got, c.want, s)
			}
		})
	}
}

func TestStallsOfSeveralProcessorsCountOnce(t *testing.T) {
	s := &stallWatcher{}
	for _, stall := range [][2]float64{{13, 15}, {8, 11}, {12, 14}, {13, 14}, {19, 30}, {1, 2}} {
		s.note(span{second(stall[0]), second(stall[1])})
	}
	if got := s.stalled(span{second(10), second(20)}); got != 5*time.Second {
		t.Errorf("got %s", got)
	}
}

func TestOnlyOthersWorkOnAFullMachineIsCrowding(t *testing.T) {
	before := usage{all: 100, idle: 50, ours: 10}
	for after, want := range map[usage]float64{
		{all: 104, idle: 50, ours: 14}: 0,
		{all: 104, idle: 50, ours: 11}: 0.75,
		{all: 104, idle: 52, ours: 10}: 0,
		{all: 104, idle: 50, ours: 9}:  0,
	} {
		if got := after.takenSince(before); got != want {
			t.Errorf("%+v gave %v, want %v", after, got, want)
		}
	}
	if u, err := readUsage(os.Getppid()); err != nil || u.all <= u.idle || u.all < u.ours {
		t.Errorf("read %+v, %v", u, err)
	}
}

func TestStallWatcherReportsAStall(t *testing.T) {
	s, stopped := newStallWatcher(t), span{}
	const stall = 5 * shortestStall
	// A stall that comes before it has begun to watch goes unseen.
	if err := await(t.Context(), "a report", func() error {
		if s.stalled(stopped) > stall*3/4 {
			return nil
		}
		err := s.process.Process.Signal(syscall.SIGSTOP)
		stopped.from = time.Now()
		time.Sleep(stall)
		stopped.to = time.Now()
		return errors.Join(err, s.process.Process.Signal(syscall.SIGCONT), errors.New("there is none"))
	}); err != nil {
		t.Error(err)
	}
}

func TestEachLapseIsReadOnce(t *testing.T) {
	m := &member{home: t.TempDir()}
	const (
		fenced    = `time=2030-01-01T00:00:01.000Z level=ERROR msg="fenced: the lease was not renewed in time"` + "\n"
		report    = `time=2030-01-01T00:00:02.000Z level=WARN msg="fenced: the lease was not renewed in time"` + "\n"
		suspended = `time=2030-01-01T00:00:03.000Z level=WARN msg="the cluster has no quorum: taking no work"`
	)
	for _, c := range []struct {
		log    string
		second int
	}{{fenced + report + suspended, 1}, {fenced + report + suspended + "\n", 3}} {
		wantVerdict(t, os.WriteFile(m.logPath(), []byte(c.log), 0o600), "")
		if times, err := m.newLapses(); err != nil || len(times) != 1 || times[0].Second() != c.second {
			t.Errorf("got %v, %v, want second %d", times, err, c.second)
		}
	}
}

func TestDifferentCopiesAreExplained(t *testing.T) {
	a := stateCopy{"a", []string{"k 1", "l 2"}}
	wantVerdict(t, checkSame(a, stateCopy{"b", []string{"k 1", "l 2"}}), "")
	wantVerdict(t, checkSame(a, stateCopy{"b", []string{"k 1", "l 3"}}), `1 lines of its own: ["l 3"]`)
	wantVerdict(t, checkSame(a, stateCopy{"b", []string{"k 1"}}), `1 lines of its own: ["l 2"]`)
}

func TestDeckKeepsBackWhatDoesNotFit(t *testing.T) {
	s := &schedule{random: rand.New(rand.NewPCG(1, 0)), faultKinds: faultKindsOn(onRaft)}
	for range 100 {
		if h, found := s.draw(func(h faultKind) bool { return !h.breaksRelease }); !found || h.breaksRelease {
			t.Fatalf("got %q, %v", h.name, found)
		}
	}
	dealt := tally{}
	for range 6 * len(s.faultKinds) {
		h, _ := s.draw(func(faultKind) bool { return true })
		dealt[h.name]++
	}
	if slices.ContainsFunc(s.faultKinds, func(h faultKind) bool { return dealt[h.name] == 0 || h.costly && dealt[h.name] >= dealt["stop"] }) {
		t.Errorf("dealt %s", dealt)
	}
	if _, found := s.draw(func(faultKind) bool { return false }); found {
		t.Error("found a fault where none fits")
	}
}
