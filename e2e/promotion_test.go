package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

func awaitSQL(t *testing.T, conn *pgx.Conn, condition string) {
	t.Helper()
	eventually(t, condition, func() (holds bool) {
		must(t, conn.QueryRow(t.Context(), "SELECT "+condition).Scan(&holds))
		return holds
	})
}

func promote(t *testing.T, standby *testpg.Server) {
	t.Helper()
	testpg.Connect(t, standby.URL(), "SELECT pg_promote()")
}

func entryNamed(key string) object { return object{"map": "m", "key": key} }

func putNamed(key string) object { return object{"map": "m", "key": key, "value": key} }

func (m *member) awaitEntry(key string) {
	m.t.Helper()
	m.await(m.name+" to have "+key, func() bool { return m.post("map/get", entryNamed(key)).code == http.StatusOK })
}

func TestSynchronousStandbyIsPromotedAndNothingIsLost(t *testing.T) {
	c := newClusterOnHosts(t)
	c.raceOnly("a")
	// Members must not rely on the server's default.
	primary := database{testpg.New(t, testpg.Options{Settings: map[string]string{"synchronous_commit": "local"}}), t}
	primary.exec(createShopRole, createShopSchema)
	standby := testpg.NewStandby(t, primary.Server)
	admin := testpg.Connect(t, primary.URL(), "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
	awaitSQL(t, admin, "EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")
	first, second := ok(c.net.AddHost())(t), ok(c.net.AddHost())(t)
	// Two addresses that go silent would use up the lease, if each were waited for in turn.
	hosts := []string{relayFrom(t, first, primary.Addr()), relayFrom(t, first, primary.Addr()), relayFrom(t, second, standby.Addr())}
	c.flags = append(c.flags, "--database", databaseURL(strings.Join(hosts, ",")))
	a, b := c.server("a").withApp("-lock", "k"), c.server("b").withApp("-lock", "k")
	c.contend(a, b)
	token := b.wantQuorum()
	a.call("map/put", putNamed("acknowledged"))

	// The primary dies with a commit that only it has.
	must(t, standby.Stop())
	pending := b.postLater("map/put", putNamed("pending"))
	awaitSQL(t, admin, "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')")
	equal(t, "replies without the standby", len(pending), 0)
	must(t, c.net.Isolate(first)) // A dead machine refuses no connection.
	must(t, primary.Close())
	must(t, standby.Restart())
	promote(t, standby)

	equal(t, "the write that was under way", (<-pending).code, http.StatusOK)
	for _, m := range []*member{a, b} {
		equal(t, "tokens rise", m.wantQuorum() > token, true)
		for _, key := range []string{"acknowledged", "pending"} {
			m.awaitEntry(key)
		}
		m.wantUndisturbed()
	}
	equal(t, "the lock has moved", c.noted("b uses k"), false)
	c.stop(a)
	c.waitNoted("b uses k")
	c.stop(b)
}

func TestAsynchronousStandbyIsPromotedAndMembersAheadOfItAreFenced(t *testing.T) {
	c := newCluster(t, "--lease=10m") // so that no lapse can be the cause
	c.raceOnly("a")
	primary := newDatabase(t)
	standby := testpg.NewStandby(t, primary.Server)
	c.flags = append(c.flags, "--database", databaseURL(standby.Addr()+","+primary.Addr()))
	a, b := c.server("a").withApp("-lock", "k"), c.server("b")
	c.start(a, b)
	c.waitNoted("a uses k")
	a.call("map/put", putNamed("kept"))
	var sent string
	must(t, testpg.Connect(t, primary.URL()).QueryRow(t.Context(), "SELECT pg_current_wal_lsn()::text").Scan(&sent))
	awaitSQL(t, testpg.Connect(t, standby.URL()), "pg_last_wal_replay_lsn() >= '"+sent+"'")

	must(t, standby.Stop())
	a.call("map/put", putNamed("lost"))
	b.awaitEntry("lost")
	b.signal(syscall.SIGSTOP)
	must(t, primary.Close())
	must(t, standby.Restart())
	promote(t, standby)
	contains(t, "the log", a.wantExit(123).stderr(), "rewound", "is gone")
	c.wantOrder("a lost k", "a got SIGTERM")

	// A member that starts afterwards takes the log as it finds it, and writes past what b has seen.
	late := c.server("late")
	c.start(late)
	late.awaitEntry("kept")
	wantRefusal(t, late.post("map/get", entryNamed("lost")), http.StatusNotFound, "not_found")
	for i := range 20 {
		late.call("map/put", putNamed(fmt.Sprint(i)))
	}
	b.signal(syscall.SIGCONT)
	contains(t, "the log", b.wantExit(123).stderr(), "rewound", "is different")
	late.wantUndisturbed()
}

// A watchedRedis is a primary, its replica and three Sentinels.
type watchedRedis struct {
	t                *testing.T
	primary, replica *testredis.Server
	sentinels        []*testredis.Server
}

func (w *watchedRedis) do(s *testredis.Server, command ...any) string {
	w.t.Helper()
	client := s.Client()
	defer client.Close()
	return fmt.Sprint(ok(client.Do(w.t.Context(), command...).Result())(w.t))
}

func (w *watchedRedis) await(s *testredis.Server, part string, command ...any) {
	w.t.Helper()
	eventually(w.t, fmt.Sprint(part, " from ", command), func() bool { return strings.Contains(w.do(s, command...), part) })
}

func newWatchedRedis(t *testing.T) *watchedRedis {
	w := &watchedRedis{t: t, primary: testredis.New(t, testredis.Options{Config: []string{"repl-diskless-sync-delay 0"}})}
	w.replica = testredis.New(t, testredis.Options{Config: []string{fmt.Sprint("replicaof 127.0.0.1 ", w.primary.Port())}})
	w.await(w.primary, "state=online", "INFO", "replication")
	for range 3 {
		w.sentinels = append(w.sentinels, testredis.New(t, testredis.Options{SentinelOf: w.primary, Config: []string{"sentinel failover-timeout main 5000"}}))
	}
	for _, sentinel := range w.sentinels {
		w.await(sentinel, "slaves=1,sentinels=3", "INFO", "sentinel")
	}
	return w
}

// node has a lease that no test outlasts.
func (w *watchedRedis) node(program string, flags ...string) (node *supervisor, file string) {
	file = directoryFile(w.t)
	url := fmt.Sprintf("redis://%s?master_name=main&addr=%s&addr=%s", w.sentinels[0].Addr(), w.sentinels[1].Addr(), w.sentinels[2].Addr())
	return start(w.t, spec{program: program, flags: append(flags, "--directory", file, "--redis", url, "--lease=10m")}), file
}

func (w *watchedRedis) awaitReplica() {
	w.do(w.primary, "SET", "replicated", "yes")
	w.await(w.replica, "1", "EXISTS", "replicated")
}

// failOver has one Sentinel give up on the primary. Sooner, a mere stall could have set it off.
func (w *watchedRedis) failOver(sentinel *testredis.Server) {
	w.do(sentinel, "SENTINEL", "SET", "main", "down-after-milliseconds", 1000)
	w.await(sentinel, w.replica.Addr(), "INFO", "sentinel")
}

func TestSentinelPromotesAReplicaThatHasEverything(t *testing.T) {
	long(t)
	w := newWatchedRedis(t)
	a, file := w.node(raceBinary, "--force-load")
	// The primary's machine goes silent, and with it the Sentinel that a listens to.
	listened := slices.IndexFunc(w.sentinels, func(s *testredis.Server) bool {
		return strings.Contains(w.do(s, "CLIENT", "LIST", "TYPE", "pubsub"), "addr=")
	})
	b, _ := w.node(binary)
	holder := a.openSession()
	a.call("directory/lock", object{"session": holder, "path": "/held"})
	a.directory("set", "/before", "1")
	w.awaitReplica()
	must(t, w.primary.Signal(syscall.SIGSTOP))
	must(t, w.sentinels[listened].Signal(syscall.SIGSTOP))
	w.failOver(w.sentinels[(listened+1)%3])

	b.await("a write", func() bool {
		return b.post("directory/set", object{"path": "/after", "value": 1}).code == http.StatusOK
	})
	a.await("the idle node's copy to follow", func() bool { return strings.Contains(readFile(t, file), `"after"`) })
	equal(t, "what was acknowledged", b.directory("get", "/before"), "1\n")
	wantRefusal(t, b.post("directory/set", object{"path": "/held", "value": 1}), http.StatusConflict, "locked")
	a.call("directory/set", object{"session": holder, "path": "/held", "value": 1})
	newcomer, _ := w.node(binary)
	equal(t, "the silent Sentinel fails a start's first try", strings.Contains(newcomer.stderr(), "cannot follow Redis"), false)
	for _, node := range []*supervisor{a, b} {
		equal(t, "errors in the log", strings.Contains(node.stderr(), "ERROR"), false)
		node.stopCleanly()
	}
}

func TestSentinelPromotesAReplicaThatLacksTheLastWrites(t *testing.T) {
	long(t)
	w := newWatchedRedis(t)
	a, _ := w.node(raceBinary, "--force-load")
	b, _ := w.node(binary)
	w.awaitReplica()
	must(t, w.replica.Signal(syscall.SIGSTOP))
	w.do(w.primary, "CLIENT", "KILL", "TYPE", "replica")
	a.directory("set", "/lost", "1")
	equal(t, "the write", b.directory("get", "/lost"), "1\n")
	holder := a.openSession()
	a.call("directory/lock", object{"session": holder, "path": "/held"})
	must(t, w.primary.Kill())
	must(t, w.replica.Signal(syscall.SIGCONT))
	w.failOver(w.sentinels[0])

	for _, node := range []*supervisor{a, b} {
		node.waitLog("Redis has lost changes")
		got := node.cli("directory", "get", "/lost").wantExit(0)
		equal(t, "the copy's value", got.stdout(), "1\n")
		contains(t, "the warning", got.stderr(), "stale")
		node.directoryFails("was not changed", "set", "/after", "1")
	}
	repair := b.command("directory", "import", "-")
	repair.cmd.Stdin = strings.NewReader(b.directory("export"))
	repair.launch().wantExit(0)
	b.directory("set", "/after", "1")
	a.await("the repair", func() bool { return a.call("directory/status", object{})["stale"] == false })
	equal(t, "a write after it", a.directory("get", "/after"), "1\n")
	contains(t, "a write under the lost lock", a.post("directory/set", object{"session": holder, "path": "/held", "value": 1}).body, "lock_lost")
	newcomer, _ := w.node(binary)
	equal(t, "what Redis has", newcomer.directory("get", "/lost"), "1\n")
}
