package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// leaveRecords stores a map entry and an in-doubt transaction with a lock, and
// returns the highest token so far.
func leaveRecords(m *member) (token uint64) {
	t := m.t
	t.Helper()
	ctx, c := bounded(t), m.dial()
	ok(c.Map("prices").Put(ctx, "tea", 3))(t)
	session := clientSession(t, c)
	tx := ok(session.Begin(ctx, client.TxOptions{ID: "order-1"}))(t)
	lock := ok(session.Acquire(ctx, "row", client.LockOptions{}))(t)
	must(t, tx.Prepare(ctx))
	return lock.Token()
}

// wantRecords finds what leaveRecords left, and returns a higher token.
func wantRecords(m *member, token uint64) uint64 {
	t := m.t
	t.Helper()
	ctx, c := bounded(t), m.dial()
	equal(t, "map entry", string(ok(c.Map("prices").Get(ctx, "tea"))(t).Value), "3")
	contains(t, "transactions", m.cli("tx", "list").wantExit(0).stdout(), "order-1", "in-doubt")
	wantError(t, errorOf(clientSession(t, c).Acquire(ctx, "row", client.LockOptions{NoWait: true})), client.Locked)
	next := m.wantQuorum()
	if next <= token {
		t.Errorf("token %d came after %d", next, token)
	}
	return next
}

func (m *member) wantNoFailureLogged() {
	m.t.Helper()
	equal(m.t, m.name+" logged a failure", strings.Contains(m.stderr(), "member failed"), false)
}

func byName(members []*member, name string) *member {
	return members[slices.IndexFunc(members, func(m *member) bool { return m.name == name })]
}

func without(members []*member, gone *member) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m == gone })
}

func (c *cluster) servers(names ...string) (servers []*member) {
	for _, name := range names {
		servers = append(servers, c.server(name))
	}
	return servers
}

func TestClusterStopsOneByOneDownToOne(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("s1", "s2")
	all := c.servers("s1", "s2", "s3", "s4", "s5")
	c.list(all[0], all[1])
	c.start(all...)
	all[0].waitVoters("s1 s2 s3 s4 s5")
	for len(all) > 1 {
		// The leader is the hardest to do without, but followers get a turn too.
		going := byName(all, all[0].leader())
		if len(all) == 4 {
			going = without(all, going)[0]
		}
		c.stop(going)
		all = without(all, going)
		for _, m := range all {
			m.wantQuorum()
			equal(t, going.name+" as "+m.name+" sees it", m.members()[going.name].State, "left")
			m.wantUndisturbed()
			m.wantNoFailureLogged()
		}
	}
	equal(t, "voters", all[0].voters(), all[0].name)
	c.stop(all[0])
	contains(t, "log", all[0].stderr(), "keeps the last vote")
}

func TestClusterSurvivesAStopJustAfterACrash(t *testing.T) {
	for _, crashes := range []string{"leader", "follower"} {
		t.Run("of the "+crashes, func(t *testing.T) {
			c := newCluster(t)
			c.raceOnly("s2")
			all := c.servers("s1", "s2", "s3")
			c.found(all...)
			all[0].waitVoters("s1 s2 s3")
			crashed := byName(all, all[0].leader())
			stopped, last := without(all, crashed)[0], without(all, crashed)[1]
			if crashes == "follower" {
				crashed, stopped = stopped, crashed
			}
			held := last.hold("k")
			c.kill(crashed)
			c.stop(stopped)
			must(t, held.Release(bounded(t)))
			equal(t, "state", last.members()[stopped.name].State, "left")
			equal(t, "voters", last.voters(), last.name)
			last.wantUndisturbed()
		})
	}
}

func TestClusterReturnsAfterAllStopOrAllAreKilled(t *testing.T) {
	c := newCluster(t, shortLease)
	c.raceOnly("s2")
	a, b, s1, s2 := c.locator("a"), c.locator("b"), c.server("s1"), c.server("s2")
	all := []*member{a, b, s1, s2}
	c.list(a, b)
	c.start(all...)
	id, token := a.clusterID(), leaveRecords(s1)
	for _, end := range []func(...*member){c.kill, c.stop, c.kill} {
		end(all...)
		c.start(all...)
		equal(t, "cluster", s2.clusterID(), id)
		token = wantRecords(s2, token)
	}
}

func TestClusterRecordsEveryStopAsLeft(t *testing.T) {
	c := newCluster(t)
	c.program = binary
	a, b, s := c.locator("a"), c.locator("b"), c.server("s")
	c.found(a, b)
	stops := 10
	if *manyRounds {
		stops = 50
	}
	for range stops {
		c.start(s)
		c.stop(s)
		for _, peer := range []*member{a, b} {
			peer.wantQuorum()
			equal(t, "s as "+peer.name+" sees it", peer.members()["s"].State, "left")
		}
	}
	a.wantNoFailureLogged()
	b.wantNoFailureLogged()
}

func TestClusterRollingRestart(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("s1")
	all := c.servers("s1", "s2", "s3")
	c.found(all...)
	for _, m := range all {
		m.waitVoters("s1 s2 s3")
		others := without(all, m)
		held := []*client.Lock{others[0].hold("one"), others[1].hold("two")}
		c.stop(m)
		c.start(m)
		for _, lock := range held {
			must(t, lock.Release(bounded(t)))
		}
		others[0].wantNoFailureLogged()
	}
	all[0].waitVoters("s1 s2 s3")
	equal(t, "members", all[0].named(func(memberRow) bool { return true }), "s1 s2 s3")
}

func TestClusterMemberLeavesOnlyAfterItsApp(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("crasher", "drainer")
	a, b := c.locator("a"), c.locator("b")
	crasher := c.server("crasher").withApp("-lock", "k")
	drainer := c.server("drainer", shortLease, "--timeout=-1").withApp("-lock", "k", "-cleanup")
	c.list(a, b)
	c.start(a, b, crasher)
	c.waitNoted("crasher uses k")
	c.start(drainer)
	awaitWaiter(t, a.dial(), "k")

	// Left, not failed: so the lock did not wait for a lease.
	must(t, syscall.Kill(c.pidOf("crasher"), syscall.SIGKILL))
	c.waitNoted("drainer uses k")
	crasher.wantExit(137)
	a.wantQuorum()
	equal(t, "crasher", a.members()["crasher"].State, "left")

	ctx := bounded(t)
	session := clientSession(t, drainer.dial())
	tx := ok(session.Begin(ctx, client.TxOptions{}))(t)
	drainer.signal(syscall.SIGTERM)
	drainer.waitHook("transactions")
	a.await("the stop to show", func() bool { return a.members()["drainer"].Status == "stopping" })
	throughout(t, pastShortLease, "the drainer is a member", func() bool { return a.members()["drainer"].State == "alive" })
	ok(session.Acquire(ctx, "row", client.LockOptions{}))(t)
	must(t, tx.Commit(ctx))

	c.waitNoted("drainer-cleanup began")
	wantError(t, errorOf(clientSession(t, a.dial()).Acquire(ctx, "k", client.LockOptions{NoWait: true})), client.Locked)
	equal(t, "drainer", a.members()["drainer"].State, "alive")
	c.release("drainer-cleanup")
	drainer.wantExit(0)
	a.hold("k")
	a.waitSees(drainer, "left")
	a.wantNoFailureLogged()
}

func TestClusterStopEndsALockCommandBeforeItsLockPassesOn(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("s")
	a, s := c.locator("a", "--weight=20"), c.server("s", "--timeout=0")
	c.list(a)
	c.start(a, s)
	job := s.lockJob("job", "k").launch()
	c.waitNoted("job-worker started")
	a.lockJob("next", "k").launch()
	awaitWaiter(t, a.dial(), "k")

	// A busy machine may be this slow to let the command act on its loss.
	job.signal(syscall.SIGSTOP)
	s.signal(syscall.SIGTERM)
	c.waitNoted("s exited")
	throughout(t, 200*time.Millisecond, "the lock stays", func() bool { return !c.noted("next started") })
	job.signal(syscall.SIGCONT)
	job.wantExit(123)
	c.waitNoted("next uses k")
	s.wantExit(124)
	equal(t, "abandoned", s.report().lost(), map[string]int{"job": 1})
}
