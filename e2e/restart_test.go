package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startsOnce is the test app the first time, and later runs the shell's later first.
func startsOnce(name, later string, flags ...string) []string {
	script := `if [ -e "$TESTAPP_STAGE/` + name + `.pid" ]; then ` + later + `; fi; exec "$0" "$@"`
	return append([]string{"sh", "-c", script}, serve(append([]string{"-name", name}, flags...)...)...)
}

const slowStart = `"$0" hold start-up`

func startToRestart(t *testing.T, later string, flags ...string) (*supervisor, string) {
	t.Helper()
	s, url := startGated(t, spec{app: startsOnce("app", later), flags: flags})
	s.waitNoted("app started")
	return s, url
}

// elsewhere is the part of a status that counts work which the app does not have.
type elsewhere struct {
	Held       int
	HandedOver int `json:"handed_over"`
}

func (s *supervisor) waitElsewhere(want elsewhere) {
	s.t.Helper()
	s.await("work to be held or handed over", func() bool {
		got := s.read("status")
		return got.err == nil && decode[struct{ Active elsewhere }](s.t, got.body).Active == want
	})
}

func TestRestartFinishesOldRequestsAndHoldsNewOnes(t *testing.T) {
	t.Parallel()
	s, url := startToRestart(t, slowStart, "--hold-limit", "3")
	old := s.holdRequests(url+"/hold/order", 2)
	restart := s.cli("restart")
	s.waitHook("gates")
	held := send(t, url, 3)
	s.waitElsewhere(elsewhere{Held: 3})
	equal(t, "a request past the limit", get(t, url).code, http.StatusServiceUnavailable)
	s.release("order")
	equal(t, "old requests completed", old.completed(), 2)

	s.waitNoted("start-up began")
	equal(t, "the command waits for the app", restart.running(), true)
	s.release("start-up")
	equal(t, "held requests completed", held.completed(), 3)
	restart.wantExit(0)
	equal(t, "state", s.status().State, "running")
}

func TestAnAppThatNeverBecomesReadyFailsTheRestart(t *testing.T) {
	long(t)
	s, url := startToRestart(t, slowStart, "--hold-timeout", "500ms", "--start-timeout", "2s")
	restart := s.cli("restart")
	s.waitNoted("app exited")
	began := time.Now()
	equal(t, "a held request", get(t, url).code, http.StatusServiceUnavailable)
	notBefore(t, "the refusal", began, 500*time.Millisecond)
	contains(t, "output", restart.wantExit(124).stdout(), "not ready 2s after its start", "connection refused")
	contains(t, "output of resume", s.cli("resume", "--timeout", "100ms").wantExit(124).stdout(), "not ready")

	s.release("start-up")
	s.waitState("running")
	equal(t, "reply of the late app", get(t, url).body, "done")
}

func TestAnAppThatExitsAtOnceFailsTheRestart(t *testing.T) {
	t.Parallel()
	s, url := startToRestart(t, "exit 3")
	old := s.holdRequests(url+"/hold/order", 1)
	restart := s.cli("restart")
	s.waitHook("gates")
	held := send(t, url, 1)
	s.waitElsewhere(elsewhere{Held: 1})
	s.release("order")
	equal(t, "old requests completed", old.completed(), 1)
	equal(t, "the held request", (<-held).code, http.StatusServiceUnavailable)
	contains(t, "output", restart.wantExit(124).stdout(), "exited with code 3 before it was ready")
	s.wantExit(3)
}

func TestASecondRestartReplacesAnAppThatIsStillStarting(t *testing.T) {
	t.Parallel()
	s, _ := startToRestart(t, slowStart)
	first := s.cli("restart")
	s.waitNoted("start-up began")
	second := s.cli("restart")
	contains(t, "error", first.wantExit(125).stderr(), "the server is restarting")
	s.release("start-up")
	second.wantExit(0)
}

func TestRestartOnFailureHoldsRequestsButLetsACleanExitStand(t *testing.T) {
	t.Parallel()
	s, url := startToRestart(t, slowStart, "--restart", "on-failure")
	must(t, syscall.Kill(s.pidOf("app"), syscall.SIGKILL))
	s.waitNoted("start-up began")
	held := send(t, url, 2)
	s.waitElsewhere(elsewhere{Held: 2})
	s.release("start-up")
	equal(t, "held requests completed", held.completed(), 2)
	s.release("app-exit")
	s.wantExit(0)
	equal(t, "starts", s.timesNoted("app started"), 2)
}

func TestRestartOnFailureBacksOffAndGivesUp(t *testing.T) {
	long(t)
	began := time.Now()
	s := prepare(t, spec{app: []string{"sh", "-c", `"$0" note tried; exit 3`, testApp}, flags: []string{"--restart", "on-failure", "--restart-limit", "3"}})
	s.launch().wantExit(3)
	equal(t, "starts", s.timesNoted("tried"), 4)
	notBefore(t, "the exit", began, 1750*time.Millisecond)
	contains(t, "log", s.stderr(), "after=250ms", "after=500ms", "after=1s", "failed 4 times in a row")
}

func TestSIGTERMOvertakesARestart(t *testing.T) {
	t.Parallel()
	for moment, reached := range map[string]string{"draining": "", "stopping the app": "app-cleanup began", "starting the app": "start-up began"} {
		t.Run(moment, func(t *testing.T) {
			t.Parallel()
			s, url := startGated(t, spec{app: startsOnce("app", slowStart, "-cleanup")})
			old := s.holdRequests(url+"/hold/order", 1)
			restart := s.cli("restart")
			s.waitHook("gates")
			held := send(t, url, 1)
			s.waitElsewhere(elsewhere{Held: 1})
			if reached != "" {
				s.release("order")
				s.waitNoted("app-cleanup began")
			}
			if reached == "start-up began" {
				s.release("app-cleanup")
				s.waitNoted(reached)
			}

			s.signal(syscall.SIGTERM)
			equal(t, "the held request", (<-held).code, http.StatusServiceUnavailable)
			contains(t, "error", restart.wantExit(125).stderr(), "the server is stopping")
			s.release("order")
			s.release("app-cleanup")
			equal(t, "old requests completed", old.completed(), 1)
			s.wantExit(0)
			equal(t, "stop signals", s.timesNoted("app got SIGTERM"), 1)
			equal(t, "a new app was started", s.noted("start-up began"), reached == "start-up began")
		})
	}
}

func TestSIGTERMEndsABackOff(t *testing.T) {
	t.Parallel()
	s := prepare(t, spec{app: []string{"sh", "-c", "exit 3"}, flags: []string{"--restart", "on-failure"}})
	s.launch().waitLog("after=1s")
	s.signal(syscall.SIGTERM)
	s.wait()
	contains(t, "log", s.stderr(), "SIGTERM", "stopped")
	equal(t, "it went on to the limit", strings.Contains(s.stderr(), "in a row"), false)
}

// A gated member's app is the test app, which runs later before any later start.
type gated struct {
	*member
	addr, url string
}

func (c *cluster) gatedServer(name, later string, flags ...string) gated {
	gate, upstream := freeAddr(c.t), freeAddr(c.t)
	m := c.locator(name, append(flags, "--gate", gate+"="+upstream)...)
	m.app = startsOnce(name, later, "-listen", upstream)
	return gated{m, gate, "http://" + gate}
}

func (m *member) waitReady(names string) {
	m.t.Helper()
	m.await(m.name+" to see as ready: "+names, func() bool {
		return m.named(func(r memberRow) bool { return r.Status == "ready" }) == names
	})
}

func TestMinReadyLetsOneOfTwoGoAndNeverHoldsASIGTERM(t *testing.T) {
	c := newCluster(t, "--min-ready", "1")
	a, b := c.gatedServer("a", slowStart).member, c.gatedServer("b", slowStart).member
	c.found(a, b)
	a.waitReady("a b")
	restarts := []*process{a.cli("restart"), b.cli("restart")}
	c.waitNoted("start-up began")
	waiter := a
	if c.noted("a exited") {
		waiter = b
	}
	waiter.waitHook("min-ready")
	waiter.wantUndisturbed()
	c.release("start-up")
	for _, restart := range restarts {
		restart.wantExit(0)
	}
	first := map[*member]string{a: "b", b: "a"}[waiter]
	since := c.journal()[slices.Index(c.journal(), first+" exited"):]
	if slices.Index(since, first+" started") > slices.Index(since, waiter.name+" got SIGTERM") {
		t.Error("both apps were down at once")
	}

	a.cli("drain").wantExit(0)
	contains(t, "output", b.cli("drain", "--timeout", "200ms").wantExit(124).stdout(), "its turn did not come")
	equal(t, "state", b.status().State, "running")
	waiting := b.cli("restart")
	b.waitHook("min-ready")
	c.stop(b)
	waiting.wantExit(125)
}

func TestAClusterRestartStopsAtTheFirstThatDoesNotComeBack(t *testing.T) {
	for fault, why := range map[string]string{slowStart: "not ready", "exit 3": "exited with code 3"} {
		t.Run(why, func(t *testing.T) {
			c := newCluster(t)
			c.raceOnly("b", "c")
			a, b, last := c.gatedServer("a", ":").member, c.gatedServer("b", fault).member, c.gatedServer("c", ":").member
			if fault == slowStart {
				b.flags = append(b.flags, "--start-timeout", "1s")
			}
			c.found(a, b, last)
			last.waitReady("a b c")
			got := decode[struct {
				Error   string
				Members []struct{ Name, Result string }
			}](t, last.cli("restart", "--cluster", "--json").wantExit(124).stdout())
			contains(t, "error", got.Error, "b did not come back", why)
			equal(t, "members", got.Members, []struct{ Name, Result string }{{"a", "ok"}, {"b", "failed"}, {"c", "skipped"}})
			equal(t, "starts of a", c.timesNoted("a started"), 2)
			last.wantUndisturbed()
		})
	}
}

func TestARestartDoesNotHideALossOfQuorum(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("a")
	locator, a := c.locator("locator"), c.gatedServer("a", ":", shortLease, "--on-quorum-loss", "suspend", "--weight", "0")
	c.list(locator)
	c.start(locator, a.member)
	old := a.holdRequests(a.url+"/hold/order", 1)
	restart := a.cli("restart", "--timeout", "1m")
	a.waitHook("gates")
	locator.signal(syscall.SIGSTOP)
	a.waitLog("the cluster has no quorum")
	c.release("order")
	equal(t, "old requests completed", old.completed(), 1)
	a.await("the new app", func() bool { return c.timesNoted("a started") == 2 })
	restart.wait()
	a.waitStatus("the start to end", func(got status) bool { return got.State != "starting" })
	equal(t, "a request with no quorum", get(t, a.url).code, http.StatusServiceUnavailable)
	locator.signal(syscall.SIGCONT)
	a.waitState("running")
}
