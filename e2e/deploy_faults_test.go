package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
)

const notLasting = "a supervisor that is started again"

var quickChecks = []string{"--ready-interval", "100ms", "--ready-failures", "5"}

func TestANewAppThatFailsWhileTheOldOneStopsFailsTheDeploy(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		flags  []string
		fault  func(site) // returns once the server has dealt with it
		reason string
	}{
		"it is unhealthy": {quickChecks, func(s site) {
			s.release("v2-ill")
			s.waitLog("the app is unhealthy")
		}, "the app is unhealthy"},
		"it is restarted": {[]string{"--restart", "on-failure"}, func(s site) {
			must(s.t, syscall.Kill(s.pidOf("v2"), syscall.SIGKILL))
			s.await("a second start", func() bool { return s.timesNoted("v2 started") == 2 })
			s.wantServedBy("v2")
			s.waitStatus("it to be ready", func(got status) bool { return got.Ready })
		}, "exited with code 137"},
		"it ends the server": {nil, func(s site) {
			s.release("v2-exit")
			s.waitLog(`stopping reason="the app exited"`)
		}, "exited with code 3"},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, spec{flags: c.flags})
			slow := s.getLater("/hold/report")
			s.waitNoted("report began")
			deploy := s.deploy(releaseOf("v2"))
			s.waitHook("gates")
			c.fault(s)
			s.release("report")
			equal(t, "the long request", (<-slow).body, "v1")
			contains(t, "the report", deploy.wantExit(124).stdout(), c.reason, "too late to go back")
		})
	}
}

func TestStickyUsersLeaveAnAppThatHasFailed(t *testing.T) {
	long(t)
	start := func(t *testing.T) site {
		return startSite(t, spec{
			flags: append([]string{"--sticky-cookie", "SID", "--sticky-idle", "1h", "--session-timeout", "1h"}, quickChecks...),
			yaml:  `hooks: [{name: slow, suspend: {exec: [TESTAPP, hold, hook]}}]`,
		})
	}
	wantMoved := func(s site, from, to string) {
		s.t.Helper()
		got := s.getAs(from)
		equal(s.t, "the answer to a user of "+from, []any{got.code, got.body}, []any{http.StatusOK, to})
	}
	for _, fault := range []string{"exit", "ill"} {
		t.Run("the old app, before the switch/"+fault, func(t *testing.T) {
			s := start(t)
			s.get("/login")
			s.deploy(releaseOf("v2", "-held"))
			s.waitNoted("v2-start began")
			s.release("v1-" + fault)
			s.waitStatus("it to be unready", func(got status) bool { return !got.Ready || got.AppPID == 0 })
			s.release("v2-start")
			s.waitServedBy("v2")
			wantMoved(s, "v1", "v2")
		})
		t.Run("the new app/"+fault, func(t *testing.T) {
			s := start(t)
			s.release("hook")
			s.get("/login")
			deploy := s.deploy(releaseOf("v2"), "--verify-for", "1h")
			s.waitServedBy("v2")
			s.get("/login")
			s.release("v2-" + fault)
			s.waitServedBy("v1")
			wantMoved(s, "v2", "v1")
			deploy.wantExit(124)
		})
	}
	t.Run("the old app, in its drain", func(t *testing.T) {
		s := start(t)
		s.get("/login")
		s.deploy(releaseOf("v2"))
		s.waitHook("slow")
		equal(t, "who has its user while it lives", s.getAs("v1").body, "v1")
		s.release("v1-exit")
		s.await("its user to move", func() bool { return s.getAs("v1").body == "v2" })
	})
}

func TestAnOldAppThatRecoversDuringADeployIsNotRestarted(t *testing.T) {
	long(t)
	s := startSite(t, spec{flags: append([]string{"--unhealthy-restart", "1ms"}, quickChecks...)})
	deploy := s.deploy(releaseOf("v2", "-held"))
	s.waitNoted("v2-start began")
	s.release("v1-ill")
	s.waitLog("the app is unhealthy")
	s.waitLog("leaving the unhealthy app to the deploy")
	s.release("v1-well")
	s.waitLog("the app is healthy again")
	s.release("v2-exit")
	deploy.wantExit(124)
	s.wantServedBy("v1")
	equal(t, "it was signalled", s.noted("v1 got SIGTERM"), false)
}

func TestAReportSaysWhenTheLiveReleaseWouldNotBeStartedAgain(t *testing.T) {
	long(t)
	s, current := startLinkedSite(t)
	s.release("broken-exit")
	for _, step := range []struct {
		link, command string
		code          int
		noted         bool
	}{
		{"v2", "deploy", 0, false},
		{"broken", "deploy", 124, true},
		{"v2", "deploy --app-version 7", 0, true},
		{"v2", "rollback", 0, false},
		{"v2", "deploy -- ./no-such-server", 124, false},
	} {
		pointAt(t, current, step.link)
		out := s.cli(strings.Fields(step.command)...).wantExit(step.code).stdout()
		equal(t, "the note of "+step.command, strings.Contains(out, notLasting), step.noted)
	}
}

func TestADeployThatTheClusterHoldsBackKeepsTheLiveRelease(t *testing.T) {
	c := newCluster(t, "--app-version", "1")
	a, b := c.site("a"), c.site("b")
	port := portOf(freeAddr(t)) // only a deploy in place waits for its turn
	b.flags, b.app = []string{"--app-dir", b.current, "--gate", b.gate + "=" + port}, []string{"sh", "-c", "exec " + testApp + " release -port " + port}
	c.found(a.member, b.member)
	for _, step := range []struct {
		m               siteMember
		command, reason string
	}{
		{a, "deploy --app-version 2", "--accept-version"},
		{b, "deploy --min-ready 2 --timeout 100ms", "its turn did not come"},
	} {
		m := step.m
		pointAt(t, m.current, m.name+"2")
		contains(t, "the report", m.cli(strings.Fields(step.command)...).wantExit(124).stdout(), step.reason, notLasting)
		contains(t, "a restart's report", m.cli("restart").wantExit(0).stdout(), "the links lead to another release")
		equal(t, "the release after a restart", m.get("/").body, m.name+"1")
	}

	a.deploy(releaseOf("a3", "-held"))
	c.waitNoted("a3-start began")
	contains(t, "a refusal in a round", b.cli("deploy", "--cluster").wantExit(124).stdout(), "on a, a deploy is under way")
	b.waitReady("a b")
	c.release("a1-exit")
	b.waitReady("b") // an app that has died in a deploy does not count for --min-ready
}
