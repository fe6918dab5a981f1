package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A siteMember runs the release that its own link leads to.
type siteMember struct {
	*member
	gate, current string
}

func (c *cluster) site(name string, flags ...string) siteMember {
	m := siteMember{gate: freeAddr(c.t), current: filepath.Join(tempDir(c.t), "current")}
	pointAt(c.t, m.current, name+"1")
	m.member = c.locator(name, slices.Concat(siteFlags(c.t, m.gate), []string{"--app-dir", m.current}, flags)...)
	m.app = []string{"sh", "-c", "exec " + testApp + " release -port {port}"}
	return m
}

func (m siteMember) get(path string) reply { return get(m.t, "http://"+m.gate+path) }

func TestAClusterDeployKeepsToTheVersionsAndRollsBackAfterAFailure(t *testing.T) {
	c := newCluster(t, "--app-version", "1")
	a, b, d, gone := c.site("a"), c.site("b"), c.site("d"), c.site("gone")
	c.found(a.member, b.member, d.member)
	c.start(gone.member)
	c.stop(gone.member)
	traffic := newOrders(t, c.stage)
	traffic.pause = 10 * time.Millisecond
	want := func(releases, versions string) {
		t.Helper()
		equal(t, "releases", a.get("/").body+" "+b.get("/").body+" "+d.get("/").body, releases)
		a.await("the versions "+versions, func() bool {
			rows := a.members()
			return rows["a"].AppVersion+rows["b"].AppVersion+rows["d"].AppVersion == versions && a.named(func(r memberRow) bool { return r.Status == "ready" }) == "a b d"
		})
	}
	undone := a.deploy([]string{"sh", "-c", "test $(cat name) != a1 && " + a.app[2]}, "--cluster").wantExit(124).stdout()
	equal(t, "a note on releases that are no longer live", strings.Contains(undone, notLasting), false)
	for _, m := range []siteMember{a, b, d} {
		pointAt(t, m.current, m.name+"2")
		traffic.sendTo(m.gate, 1)
	}

	contains(t, "the report", a.cli("deploy", "--cluster", "--app-version", "2").wantExit(124).stdout(), "--accept-version")
	want("a1 b1 d1", "111")

	c.release("a2-exit")
	upgrade := []string{"deploy", "--cluster", "--json", "--app-version", "2", "--accept-version", "1"}
	type outcome struct {
		Members []struct {
			Name, Result string
			RolledBack   bool `json:"rolled_back"`
		}
		Missing []struct{ Name, State string }
	}
	equal(t, "the outcome", fmt.Sprint(decode[outcome](t, a.cli(upgrade...).wantExit(124).stdout())), "{[{b ok true} {d ok true} {a failed false}] [{gone left}]}")
	want("a1 b1 d1", "111")
	contains(t, "a rollback to the failed release", b.cli("rollback").wantExit(125).stderr(), "nothing to go back to")

	pointAt(t, a.current, "a3")
	a.cli(upgrade...).wantExit(0)
	want("a3 b2 d2", "222")
	contains(t, "the report", b.cli("rollback", "--cluster").wantExit(0).stdout(), "gone is missing (left)")
	want("a1 b1 d1", "111")
	contains(t, "a restart's report", b.cli("restart", "--cluster").wantExit(0).stdout(), "gone is missing (left)")
	traffic.wantEachRunOnce()
}

func TestWithoutAQuorumAnAppThatHoldsNothingServesOnAndBothAppsOfAnotherAreFenced(t *testing.T) {
	c := newCluster(t)
	idle, busy := c.site("idle", shortLease, "--on-quorum-loss=serve"), c.site("busy", shortLease, "--on-quorum-loss=serve")
	voters := []*member{c.locator("l1", "--weight=100"), c.locator("l2", "--weight=100"), c.locator("l3", "--weight=100")}
	c.found(voters...)
	voters[0].waitVoters("l1 l2 l3")
	c.start(idle.member, busy.member)
	dropped := make(chan []string, 10)
	ok(idle.dial().Subscribe(bounded(t), "prices", func(keys []string) { dropped <- keys }))(t)
	equal(t, "a lock", busy.get("/lock/k").body, "busy1")
	busy.deploy(releaseOf("busy2", "-held"))
	apps := []int{c.pidOf("busy1"), c.pidOf("busy2")}

	c.kill(voters...)
	busy.wantExit(123)
	equal(t, "an app of the fenced server lives", slices.ContainsFunc(apps, alive), false)
	idle.waitLog("serving without it")
	equal(t, "keys to drop at the loss", len(<-dropped), 0)
	throughout(t, 2*time.Second, "it serves past its lease", func() bool { return idle.get("/").body == "idle1" && idle.status().Ready })
	contains(t, "a lock", idle.get("/lock/k").body, "quorum")
	deploy := idle.deploy(releaseOf("idle2", "-held"))
	idle.waitHook("ready") // and not the cluster
	c.release("idle2-start")
	deploy.wantExit(0)

	c.start(voters...)
	idle.waitLog("the cluster has a quorum again")
	equal(t, "keys to drop at the return", len(<-dropped), 0)
	idle.await("a lock", func() bool { return idle.get("/lock/mine").code == http.StatusOK })
	idle.signal(syscall.SIGSTOP)
	eventually(t, "the guard to kill an app that has a lock again", func() bool { return !alive(c.pidOf("idle2")) })
}
