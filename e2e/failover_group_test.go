package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

const inGroup = "--standby-group=shop"

func (c *cluster) grouped(name string, appFlags ...string) *member {
	m := c.server(name, inGroup)
	m.app = liveApp(name, appFlags...)
	return m
}

// standBy starts m, and returns once it has joined and rests in state.
func (m *member) standBy(state string) {
	m.cluster.t.Helper()
	m.begin()
	m.waitState(state)
	m.await(m.name+" to join", func() bool { return m.post("tx/list", object{}).code == http.StatusOK })
}

// takeTurns has a and b take over from each other, once for each blow. One
// durable session must last through it all.
func (c *cluster) takeTurns(blows []blow, settled func(backup *member)) {
	c.t.Helper()
	both := []*member{c.grouped("a"), c.grouped("b")}
	prepareFor := func(round int) *member {
		m := both[round%2]
		if m.flags = []string{inGroup}; round < len(blows) && blows[round].slow {
			m.flags = append(m.flags, shortLease)
		}
		return m
	}
	live := prepareFor(0).begin()
	first := c.waitTurn(0, "a")
	for i, b := range blows {
		next := prepareFor(i + 1)
		next.standBy("standby")
		if b.slow {
			settled(next)
		}
		mend := func() {}
		if live.suffer(b); b == partitioned {
			undo := c.linger()
			c.isolate(live)
			mend = func() { undo(); c.heal() }
		}
		equal(c.t, "the session after a "+b.name, c.waitTurn(i+1, next.name).session, first.session)
		// On a loaded machine a voter's leave can overrun its time, which is no part of the take-over.
		if live.wait() != 124 || !strings.Contains(live.stderr(), `msg="hook did not finish" hook=cluster`) {
			live.wantExit(b.exit)
		}
		mend()
		live = next
	}
	c.wantOneAtATime(len(blows) + 1)
}

func TestFailoverGroupOnRaftNeverHasTwoAppsActive(t *testing.T) {
	c := newClusterOnHosts(t)
	c.program = binary
	c.found(c.locator("locator"))
	blows := rounds(10, killed, partitioned)
	if *manyRounds {
		blows = rounds(52, killed, partitioned, killed, partitioned, killed, partitioned)
	}
	c.takeTurns(blows, func(backup *member) { backup.waitVoters("a b locator") })
}

func TestFailoverGroupOnADatabaseNeverHasTwoAppsActive(t *testing.T) {
	c := newClusterOnHosts(t)
	c.raceOnly("b")
	c.useSharedDatabase()
	c.takeTurns(rounds(8, killed, partitioned), func(*member) {})
}

// gated gives m an HTTP gate, whose URL it returns.
func (m *member) gated() string {
	gate, upstream := freeAddr(m.cluster.t), freeAddr(m.cluster.t)
	m.flags, m.app = append(m.flags, "--gate", gate+"="+upstream), append(m.app, "-listen", upstream)
	return "http://" + gate
}

func TestFailoverBackupsGatePassesRequestsToTheLiveOne(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("b")
	c.useSharedDatabase()
	a, b := c.grouped("a"), c.grouped("b")
	a.gated()
	url := b.gated()
	c.start(a)
	c.waitTurn(0, "a")
	b.standBy("standby")
	b.await("b's gate to lead to a", func() bool { return get(t, url).body == "a" })
	type row struct {
		Name, Group, Status string
		Live                bool
	}
	b.await("b to show as a backup", func() bool { return b.members()["b"].Status == "standby" })
	equal(t, "members", decode[[]row](t, b.read("members").body), []row{{"a", "shop", "ready", true}, {"b", "shop", "standby", false}})
	equal(t, "b's app started", c.noted("b started"), false)

	a.suffer(stopped)
	b.await("b to answer itself", func() bool {
		got := get(t, url)
		if got.code != http.StatusOK {
			t.Fatalf("during the take-over: %d %s %v", got.code, got.body, got.err)
		}
		return got.body == "b"
	})
	a.wantExit(0)
}

func TestFailoverWarmBackupIsSuspendedUntilItsTurn(t *testing.T) {
	c := newClusterOnHosts(t, "--standby-warm")
	c.raceOnly("b")
	c.useSharedDatabase()
	a, b := c.grouped("a", "-warm"), c.grouped("b", "-warm")
	hook := writeFile(t, tempDir(t), "hook.yaml", "hooks: [{name: slow, suspend: {exec: ["+testApp+", hold, slow]}}]")
	b.flags = append(b.flags, shortLease, "--config", hook, "--timeout=-1")
	c.start(a)
	first := c.waitTurn(0, "a")
	b.standBy("suspended")
	wantRefusal(t, b.post("resume", object{}), http.StatusConflict, "conflict")
	wantRefusal(t, b.post("drain", object{}), http.StatusConflict, "conflict")
	wantRefusal(t, b.post("tx/begin", object{"session": b.openSession()}), http.StatusServiceUnavailable, "suspended")

	// The quorum goes in the middle of a restart, and its return must not resume a backup.
	restart := b.cli("restart")
	b.waitHook("slow")
	c.isolate(b)
	a.waitSees(b, "failed")
	c.release("slow")
	restart.wantExit(0)
	app := b.status().AppPID
	c.heal()
	b.waitLog("has a quorum again")
	throughout(t, time.Second, "the backup is suspended", func() bool { return b.status().State == "suspended" })

	a.suffer(crashed)
	equal(t, "the session", c.waitTurn(1, "b").session, first.session)
	equal(t, "the app that took over", b.status().AppPID, app)
	c.wantOneAtATime(2)
}

func TestFailoverDurableSessionsMove(t *testing.T) {
	c := newCluster(t)
	c.useSharedDatabase()
	a, b, ctx := c.grouped("a"), c.grouped("b"), bounded(t)
	c.start(a)
	first := c.waitTurn(0, "a")
	b.standBy("standby")
	plain := a.call("session/open", object{"name": "plain", "durable": true})["session"]
	old := a.call("lock/acquire", object{"session": plain, "key": "x"})["token"]
	a.call("tx/begin", object{"session": plain, "id": "active"})
	a.call("lock/acquire", object{"session": plain, "key": "y"})
	streamed := ok(a.dial().OpenSession(ctx, client.SessionOptions{Name: "streamed", Durable: true, TTL: waitLimit}))(t)
	share := ok(streamed.Acquire(ctx, "s", client.LockOptions{Share: true}))(t)

	a.call("restart", object{})
	equal(t, "the session after a restart", c.waitTurn(1, "a").session, first.session)
	<-share.Lost()
	a.suffer(crashed)
	c.waitTurn(2, "b")

	put := object{"map": "m", "key": "k", "value": 1, "lock": "x", "token": old}
	wantRefusal(t, b.post("map/put", put), http.StatusConflict, "lock_lost")
	wantRefusal(t, b.post("tx/commit", object{"tx": "active"}), http.StatusNotFound, "not_found")
	b.hold("y")
	wantRefusal(t, b.post("lock/acquire", object{"session": b.openSession(), "key": "x", "wait": 0}), http.StatusConflict, "locked")
	put["token"] = b.call("lock/acquire", object{"session": plain, "key": "x"})["token"]
	b.call("map/put", put)

	adopted := ok(b.dial().AdoptSessions(ctx, "streamed"))(t)
	if len(adopted) != 1 || adopted[0].ID() != streamed.ID() || adopted[0].Locks["s"] == nil {
		t.Fatalf("adopted %+v", adopted)
	}
	heir := adopted[0].Locks["s"]
	equal(t, "exclusive", heir.Exclusive(), false)
	equal(t, "the token is new", heir.Token() > share.Token(), true)
	must(t, heir.Release(ctx))
	b.hold("s")
	c.wantOneAtATime(3)
}

func TestWarmBackupThatWasNeverReadyDoesNotTakeOver(t *testing.T) {
	c := newCluster(t, "--standby-warm")
	c.useSharedDatabase()
	crashing := c.grouped("crashing")
	crashing.app, crashing.flags = []string{"false"}, append(crashing.flags, "--ready-notify", "--restart=on-failure")
	crashing.begin().await("three starts", func() bool { return strings.Count(crashing.stderr(), "app started") >= 3 })
	equal(t, "it took over", strings.Contains(crashing.stderr(), "now the live one"), false)
}

func TestWarmBackupTakesHooksAfterALossOfQuorum(t *testing.T) {
	c := newClusterOnHosts(t, "--standby-warm")
	c.raceOnly("b")
	c.useSharedDatabase()
	a, b := c.grouped("a", "-warm"), c.grouped("b", "-warm")
	b.flags = append(b.flags, shortLease)
	c.start(a)
	c.waitTurn(0, "a")
	b.standBy("suspended")
	c.isolate(b)
	b.waitLog("has no quorum")
	c.heal()
	b.waitLog("has a quorum again")
	equal(t, "status", b.post("hook/register", object{"session": b.openSession(), "name": "cache"}).code, http.StatusOK)
}
