package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"sync"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testrelease"
)

var buildRelease = sync.OnceValues(func() (string, error) { return testrelease.Build(binDir) })

// runsRelease makes the member's next runs those of the release's own binary.
func (m *member) runsRelease() *member {
	m.program = releaseBinary(m.cluster.t)
	return m
}

func releaseBinary(t *testing.T) string {
	t.Helper()
	if exec.Command("git", "cat-file", "-e", testrelease.Commit).Run() != nil {
		missing(t, "a clone with the release in its history")
	}
	return ok(buildRelease())(t)
}

func (m *member) clusterVersion() int {
	return decode[struct {
		Version int `json:"cluster_version"`
	}](m.t, m.read("status").body).Version
}

// sharedState is what m's copy shows of the locks, the transactions and the map "log".
func (m *member) sharedState(keys int) string {
	m.t.Helper()
	m.wantQuorum() // so that it has all that came before
	state := m.post("lock/list", object{}).body
	for _, tx := range m.call("tx/list", object{})["transactions"].([]any) {
		state += fmt.Sprintln(tx.(object)["id"], tx.(object)["state"])
	}
	for key := range keys {
		state += m.post("map/get", object{"map": "log", "key": fmt.Sprint(key)}).body
	}
	return state
}

func onBothLogs(t *testing.T, test func(t *testing.T, c *cluster, join func(founders ...*member))) {
	t.Parallel()
	t.Run("raft", func(t *testing.T) {
		c := newCluster(t)
		test(t, c, c.found)
	})
	t.Run("database", func(t *testing.T) {
		c := newCluster(t)
		c.useSharedDatabase()
		test(t, c, func(founders ...*member) {
			for _, m := range founders {
				c.start(m)
			}
		})
	})
}

func TestClusterOfTheReleaseUpgradesOneMemberAtATime(t *testing.T) {
	onBothLogs(t, func(t *testing.T, c *cluster, join func(...*member)) {
		c.raceOnly("a")
		var members []*member
		for _, name := range []string{"a", "b", "c"} {
			members = append(members, c.server(name).withApp("-lock", name).runsRelease())
		}
		join(members...)
		a := members[0]
		storeSample(a.supervisor, "stored")
		// Every run of an app takes its lock before it is stopped, so the counts stay equal.
		waitLock := func(m *member) {
			t.Helper()
			m.await(m.name+" to have its lock", func() bool { return c.timesNoted(m.name+" uses "+m.name) == c.timesNoted(m.name+" started") })
		}
		written := 0
		wantEqualCopies := func() {
			t.Helper()
			for _, m := range members {
				waitLock(m)
				m.call("map/patch", object{"map": "log", "key": fmt.Sprint(written), "value": object{"by": m.name, "n": 1.50}})
				written++
			}
			for _, m := range members[1:] {
				equal(t, "the copy of "+m.name, m.sharedState(written), a.sharedState(written))
			}
		}

		wantEqualCopies()
		for i, m := range members {
			c.stop(m)
			if i == len(members)-1 {
				c.start(m) // the last old member may still come back as it was
				equal(t, "the cluster's version", a.clusterVersion(), 1)
				a.waitLog("until these members are upgraded")
				waitLock(m)
				c.stop(m)
			}
			m.program = ""
			c.start(m)
			wantEqualCopies()
		}
		for _, m := range members {
			equal(t, "the version on "+m.name, m.clusterVersion(), 2)
			equal(t, m.name+" lost its lock while it ran", c.noted(m.name+" lost "+m.name), false)
			equal(t, "the supervisor's version of "+m.name, a.members()[m.name].Version != "", true)
		}

		late := c.server("late").runsRelease().begin()
		equal(t, "a late old member exits 0", late.wait() == 0, false)
		equal(t, "its app started", c.noted("late started"), false)
		if c.locators != nil {
			contains(t, "its log", late.stderr(), "speaks peer protocol 2, and this member 1")
			a.waitLog(`too old: upgrade it" member=late`)
		} else {
			contains(t, "its log", late.stderr(), "another member is newer", "of format 2")
		}
		wantEqualCopies()
		wantSample(a.supervisor, "stored")
	})
}

func TestNewClusterStartsAtItsFoundersCommonVersion(t *testing.T) {
	t.Parallel()
	t.Run("all new", func(t *testing.T) {
		onBothLogs(t, func(t *testing.T, c *cluster, join func(...*member)) {
			a := c.server("a")
			join(a)
			equal(t, "version", a.clusterVersion(), 2)
		})
	})
	t.Run("one old", func(t *testing.T) {
		c := newCluster(t, "--lease=5s")
		a, b, old := c.server("a"), c.server("b"), c.server("old").runsRelease()
		c.found(a, b, old)
		equal(t, "version", a.clusterVersion(), 1)
		old.wantQuorum()
		c.stop(old)
		b.waitLog("the cluster is upgraded")
		equal(t, "version once it has stayed away", b.clusterVersion(), 2)
	})
}

func TestAppWithATransactionInDoubtIsNotIdle(t *testing.T) {
	c := newClusterOnHosts(t)
	c.raceOnly("s")
	locator, s := c.locator("locator", "--weight=100"), c.server("s", shortLease, "--on-quorum-loss=suspend")
	c.list(locator)
	c.start(locator, s)
	lock := object{"session": s.openSession(), "key": "k"}
	s.call("lock/acquire", lock)
	tx := s.call("tx/begin", object{"session": lock["session"]})
	s.call("lock/acquire", lock)
	s.call("tx/prepare", tx)

	c.isolate(s)
	s.wantExit(123)
	locator.waitSees(s, "failed")
	next := object{"session": locator.openSession(), "key": "k", "wait": 0}
	wantRefusal(t, locator.post("lock/acquire", next), http.StatusConflict, "locked")
	locator.call("tx/resolve", object{"tx": tx["tx"], "outcome": "commit"})
	locator.call("lock/acquire", next)
}
