package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

const pastShortLease = 5 * time.Second

func TestClusterSurvivesTheKillOfAnyOne(t *testing.T) {
	c := newCluster(t, "--lease=10s") // the default, since each election eats into it
	c.raceOnly("s1", "s2")
	a, b, s1 := c.locator("a"), c.locator("b"), c.server("s1").withApp("-lock", "one")
	c.list(a, b)
	a.begin().waitLog("waiting for all founders")
	c.start(b, s1)
	c.waitNoted("s1 uses one")
	for _, victim := range []*member{a, b} {
		s1.waitVoters("a b s1")
		c.kill(victim)
		s1.wantQuorum()
		c.start(victim)
	}
	s1.wantUndisturbed()

	// The only server goes, and then the leader among three.
	c.kill(s1)
	b.wantQuorum()
	servers := []*member{c.server("s2").withApp("-lock", "s2"), c.server("s3").withApp("-lock", "s3"), c.server("s4").withApp("-lock", "s4")}
	c.start(servers...)
	a.waitSees(s1, "failed")
	a.hold("one")
	a.waitVoters("s2 s3 s4")
	leader := byName(servers, a.leader())
	c.kill(leader)
	a.waitSees(leader, "failed")
	for _, m := range without(servers, leader) {
		c.waitNoted(m.name + " uses " + m.name)
		m.wantQuorum()
		m.wantUndisturbed()
	}
}

func TestClusterFencesTheLightSideOfAPartition(t *testing.T) {
	c := newClusterOnHosts(t)
	c.raceOnly("heavy1", "draining")
	heavy1, heavy2 := c.server("heavy1").withApp("-lock", "one"), c.server("heavy2").withApp("-lock", "two")
	light := []string{shortLease, "--weight=1", "--timeout=-1"}
	stubborn := c.server("stubborn", light...).withApp("-lock", "one", "-stubborn", "-worker")
	draining := c.server("draining", light...).withApp("-lock", "two", "-stubborn", "-worker")
	polite := c.server("polite", light...).withApp("-lock", "three")
	minority := []*member{stubborn, draining, polite}
	c.found(minority...)
	for _, entry := range []string{"stubborn-worker started", "draining-worker started", "polite uses three"} {
		c.waitNoted(entry)
	}
	c.start(heavy1, heavy2)
	heavy1.await("the heavy ones to have two votes of three", func() bool {
		rows := heavy1.members()
		return rows["heavy1"].Voter && rows["heavy2"].Voter && len(strings.Fields(heavy1.voters())) == 3
	})
	id := heavy1.clusterID()
	awaitWaiter(t, heavy1.dial(), "one")
	awaitWaiter(t, heavy1.dial(), "two")
	ok(clientSession(t, draining.dial()).Begin(bounded(t), client.TxOptions{}))(t)
	draining.signal(syscall.SIGTERM)
	draining.waitHook("transactions")

	c.isolate(minority...)
	c.waitNoted("heavy1 uses one")
	c.waitNoted("heavy2 uses two")
	for _, m := range minority {
		m.wantExit(123)
		heavy1.waitSees(m, "failed")
	}
	c.wantOrder("polite lost three", "polite got SIGTERM", "polite exited")
	c.wantOrder("stubborn lost one", "stubborn got SIGTERM", "heavy1 uses one")

	// They are all the founders there are, and they hear each other.
	for _, m := range minority {
		m.withApp().begin()
	}
	for _, m := range minority {
		m.waitLog("waiting for a quorum")
	}
	throughout(t, foundingTime, "no second cluster", func() bool {
		return !slices.ContainsFunc(minority, func(m *member) bool { return m.founded() || c.timesNoted(m.name+" started") > 1 })
	})
	c.heal()
	for _, m := range minority {
		equal(t, "cluster of "+m.name, m.clusterID(), id)
		m.waitState("running")
	}
	heavy1.wantUndisturbed()
	heavy2.wantUndisturbed()
}

func TestClusterFencesALeaderThatIsCutOffOneWay(t *testing.T) {
	for _, fault := range []string{"deaf", "mute"} {
		t.Run(fault, func(t *testing.T) {
			c := newClusterOnHosts(t)
			c.raceOnly("holder")
			holder := c.server("holder", shortLease, "--weight=20").withApp("-lock", "k", "-stubborn", "-worker")
			waiter, a := c.server("waiter").withApp("-lock", "k"), c.locator("a")
			c.found(holder)
			c.waitNoted("holder-worker started")
			c.start(waiter, a)
			a.waitVoters("a holder waiter")
			awaitWaiter(t, a.dial(), "k")
			equal(t, "leader", a.leader(), "holder")

			senders, receivers := hostsOf(waiter, a), hostsOf(holder)
			if fault == "mute" {
				senders, receivers = receivers, senders
			}
			must(t, c.net.CutOneWay(senders, receivers))
			c.waitNoted("waiter uses k")
			holder.wantExit(123)
			c.wantOrder("holder lost k", "holder got SIGTERM", "waiter uses k")
			waiter.wantUndisturbed()
		})
	}
}

func TestClusterHealsAfterAnOutageOfAllLinks(t *testing.T) {
	c := newClusterOnHosts(t, shortLease)
	c.raceOnly("idle", "busy")
	a, b := c.locator("a"), c.locator("b")
	holder := c.server("holder").withApp("-lock", "k")
	idle := c.server("idle", "--on-quorum-loss=suspend")
	busy := c.server("busy", "--on-quorum-loss=suspend").withApp("-lock", "other")
	c.list(a, b)
	c.start(a, b, holder, idle, busy)
	c.waitNoted("holder uses k")
	c.waitNoted("busy uses other")
	a.waitVoters("busy holder idle")
	session, token := clientSession(t, idle.dial()), idle.wantQuorum()

	must(t, c.net.CutAll())
	holder.wantExit(123)
	busy.wantExit(123)
	c.wantOrder("busy lost other", "busy got SIGTERM")
	idle.waitState("suspended")
	throughout(t, 2*time.Second, "the rest outlive the lease", func() bool { return a.running() && b.running() && !idle.status().Ready })
	wantError(t, errorOf(session.Acquire(bounded(t), "k", client.LockOptions{})), client.Unavailable)

	c.heal()
	c.start(holder, busy)
	idle.waitState("running")
	idle.wantUndisturbed()
	eventually(t, "the apps to have their locks again", func() bool {
		return c.timesNoted("holder uses k") == 2 && c.timesNoted("busy uses other") == 2
	})
	equal(t, "tokens rise", ok(session.Acquire(bounded(t), "new", client.LockOptions{}))(t).Token() > token, true)
	a.waitState("running")
	b.wantQuorum()
}

func TestClusterOutlivesAFrozenOrKilledSupervisor(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("frozen", "s1")
	frozen := c.server("frozen", shortLease, "--weight=1").withApp("-lock", "one", "-stubborn", "-worker")
	killed := c.server("killed", shortLease, "--weight=1").withApp("-lock", "two", "-stubborn", "-worker")
	s1, s2, s3 := c.server("s1").withApp("-lock", "one"), c.server("s2").withApp("-lock", "two"), c.server("s3").withApp("-lock", "three")
	c.found(frozen, killed)
	job := frozen.lockJob("job", "three").launch()
	for _, name := range []string{"frozen", "killed", "job"} {
		c.waitNoted(name + "-worker started")
	}
	c.start(s1, s2, s3)
	s1.waitVoters("s1 s2 s3")
	for _, key := range []string{"one", "two", "three"} {
		awaitWaiter(t, s1.dial(), key)
	}

	frozen.signal(syscall.SIGSTOP)
	c.kill(killed)
	for _, entry := range []string{"s1 uses one", "s2 uses two", "s3 uses three"} {
		c.waitNoted(entry)
	}
	job.wantExit(123)
	frozen.signal(syscall.SIGCONT)
	frozen.wantExit(123)
	equal(t, "failed", s1.named(func(r memberRow) bool { return r.State == "failed" }), "frozen killed")
}

func TestClusterReleaseWithoutQuorumFreesNothing(t *testing.T) {
	c := newClusterOnHosts(t)
	c.raceOnly("s", "other")
	a, b, s := c.locator("a"), c.locator("b"), c.server("s", shortLease, "--weight=1")
	other := c.locator("other", shortLease, "--weight=0")
	c.list(a, b)
	c.start(a, b, s, other)
	a.waitVoters("a b s")
	holder, session, stranger := a.hold("k"), s.openSession(), other.openSession()
	s.call("lock/acquire", object{"session": session, "key": "own"})
	wantRefusal(t, s.post("lock/release", object{"session": session, "key": "k"}), http.StatusConflict, "not_holder")

	c.isolate(s)
	c.isolate(other)
	foreign := other.postLater("lock/release", object{"session": stranger, "key": "k"})
	own := s.postLater("lock/release", object{"session": session, "key": "own"})
	wantRefusal(t, receive(t, "the answer", own), http.StatusServiceUnavailable, "unavailable")
	wantRefusal(t, receive(t, "the answer", foreign), http.StatusServiceUnavailable, "unavailable")
	c.heal()
	other.waitSees(s, "failed")
	must(t, holder.Release(bounded(t)))
}
