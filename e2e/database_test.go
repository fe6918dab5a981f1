package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testnet"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

const (
	databasePassword = "s3cret"
	createShopRole   = "CREATE ROLE shop LOGIN PASSWORD '" + databasePassword + "'"
	createShopSchema = "CREATE SCHEMA fwdsupervisor AUTHORIZATION shop"
)

// A database has the role shop, which owns the schema and nothing else.
type database struct {
	*testpg.Server
	t *testing.T
}

func newDatabase(t *testing.T) database {
	t.Helper()
	d := database{testpg.New(t, testpg.Options{}), t}
	d.exec(createShopRole, createShopSchema)
	return d
}

func (d database) exec(statements ...string) { testpg.Connect(d.t, d.URL(), statements...) }

func databaseURL(address string) string {
	return fmt.Sprintf("postgres://shop:%s@%s/postgres", databasePassword, address)
}

// useDatabase gives the cluster a database. On hosts, that has one of its own.
func (c *cluster) useDatabase() (d database, host *testnet.Host) {
	c.t.Helper()
	d = newDatabase(c.t)
	return d, c.connectTo(d, testpg.User)
}

// sharedPostgres is for the tests that do nothing to the server itself. TestMain closes it.
var sharedPostgres struct {
	sync.Mutex
	server    *testpg.Server
	databases int
}

// useSharedDatabase is useDatabase without the cost of a server of the test's own.
func (c *cluster) useSharedDatabase() (host *testnet.Host) {
	c.t.Helper()
	sharedPostgres.Lock()
	defer sharedPostgres.Unlock()
	if sharedPostgres.server == nil {
		server, err := testpg.Start(testpg.Options{})
		if errors.Is(err, testpg.ErrNotInstalled) {
			missing(c.t, "PostgreSQL")
		}
		must(c.t, err)
		sharedPostgres.server = server
		database{server, c.t}.exec(createShopRole)
	}
	sharedPostgres.databases++
	d, name := database{sharedPostgres.server, c.t}, fmt.Sprint("shop", sharedPostgres.databases)
	d.exec("CREATE DATABASE " + name)
	testpg.Connect(c.t, d.URL()+"&dbname="+name, createShopSchema)
	return c.connectTo(d, name)
}

func (c *cluster) connectTo(d database, name string) (host *testnet.Host) {
	c.t.Helper()
	address := d.Addr()
	if c.net != nil {
		host = ok(c.net.AddHost())(c.t)
		address = relayFrom(c.t, host, address)
	}
	c.flags = append(c.flags, "--database", strings.TrimSuffix(databaseURL(address), testpg.User)+name)
	return host
}

// relayFrom makes a server on loopback appear on host, and returns its address there.
func relayFrom(t *testing.T, host *testnet.Host, server string) string {
	var listener net.Listener
	must(t, host.Do(func() (err error) {
		listener, err = net.Listen("tcp", host.Addr.String()+":0")
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", server); err == nil {
				go pipe(near, far)
				go pipe(far, near)
			} else {
				_ = near.Close()
			}
		}
	}()
	return listener.Addr().String()
}

func wantNoPassword(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(text, databasePassword) {
			t.Errorf("the password is in:\n%s", text)
		}
	}
}

// contend starts a holder of k and then a waiter for it.
func (c *cluster) contend(holder, waiter *member) {
	c.t.Helper()
	c.start(holder)
	c.waitNoted(holder.name + " uses k")
	c.start(waiter)
	awaitWaiter(c.t, waiter.dial(), "k")
}

func TestDatabaseSurvivesTheKillOfEitherMember(t *testing.T) {
	c := newCluster(t, shortLease)
	c.raceOnly("b")
	c.useSharedDatabase()
	a, b := c.server("a").withApp("-lock", "k"), c.server("b").withApp("-lock", "k")
	c.contend(a, b)
	c.kill(a)
	c.waitNoted("b uses k")
	b.waitSees(a, "failed")
	token := b.wantQuorum()

	c.start(a)
	b.wantUndisturbed()
	c.kill(b)
	a.await("a to have the lock again", func() bool { return c.timesNoted("a uses k") == 2 })
	equal(t, "tokens rise", a.wantQuorum() > token, true)
	c.stop(a)
}

func TestDatabaseFencesAMemberThatIsCutFromIt(t *testing.T) {
	for cut, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			c := newClusterOnHosts(t)
			host := c.useSharedDatabase()
			both := []*member{c.server("first"), c.server("second")}
			victim, other := both[cut].withApp("-lock", "k", "-stubborn", "-worker"), both[1-cut]
			victim.flags = []string{shortLease}
			c.start(both[0])
			c.start(both[1])
			c.waitNoted(name + " uses k")
			other.lockJob("heir", "k").launch()
			awaitWaiter(t, other.dial(), "k")

			must(t, c.net.Cut(hostsOf(victim), []*testnet.Host{host}))
			c.waitNoted("heir uses k")
			victim.wantExit(123)
			c.wantOrder(name+" lost k", name+" got SIGTERM", "heir uses k")
			other.wantUndisturbed()
			wantNoPassword(t, victim.stderr())
		})
	}
}

func TestDatabaseMembersNeedNotReachEachOther(t *testing.T) {
	c := newClusterOnHosts(t, shortLease)
	c.raceOnly("a")
	c.useSharedDatabase()
	a, b := c.server("a").withApp("-lock", "k"), c.server("b").withApp("-lock", "k")
	c.contend(a, b)
	must(t, c.net.Cut(hostsOf(a), hostsOf(b)))
	throughout(t, pastShortLease, "both grant locks in turn, and k stays", func() bool {
		return a.wantQuorum() < b.wantQuorum() && !c.noted("b uses k")
	})
	a.wantUndisturbed()
	c.stop(a)
	c.waitNoted("b uses k")
	b.wantUndisturbed()
}

func TestDatabaseOutageShorterThanHalfTheLeaseStopsNoApp(t *testing.T) {
	const lease = 8 * time.Second
	for _, outage := range []string{"restart", "silence"} {
		t.Run(outage, func(t *testing.T) {
			newOne := newCluster
			if outage == "silence" {
				newOne = newClusterOnHosts
			}
			c := newOne(t, "--lease="+lease.String())
			c.raceOnly("a")
			d, host := c.useDatabase()
			a, b := c.server("a").withApp("-lock", "k"), c.server("b").withApp("-lock", "k")
			c.contend(a, b)
			goOn := func() bool { return a.status().Ready && b.status().Ready && !c.noted("b uses k") }

			began := time.Now()
			if outage == "restart" {
				must(t, d.Stop())
			} else {
				must(t, c.net.Isolate(host))
			}
			throughout(t, lease/3-time.Since(began), "both go on without the database", goOn)
			if outage == "restart" {
				must(t, d.Restart())
			} else {
				c.heal()
			}
			t.Logf("the outage took %s", time.Since(began))
			throughout(t, lease-time.Since(began), "both go on afterwards", goOn)
			for _, m := range []*member{a, b} {
				m.wantQuorum()
				m.wantUndisturbed()
				wantNoPassword(t, m.stderr(), m.read("status").body, m.read("members").body, m.cli("status").stdout())
			}
			c.stop(b, a)
			wantNoPassword(t, a.stderr(), readFile(t, filepath.Join(a.home, "report.json")))
		})
	}
}

func TestDatabaseThatIsRewoundFencesAtOnce(t *testing.T) {
	c := newCluster(t, "--lease=10m") // so that no lapse can be the cause
	d, _ := c.useDatabase()
	a := c.server("a").withApp("-lock", "k")
	c.start(a)
	c.waitNoted("a uses k")
	d.exec("DELETE FROM fwdsupervisor.entries WHERE index > 1")
	a.wantExit(123)
	contains(t, "log", a.stderr(), "rewound")
	c.wantOrder("a lost k", "a got SIGTERM")
}

func TestDatabaseThatCannotBeUsedExits125(t *testing.T) {
	long(t)
	d := newDatabase(t)
	d.exec("CREATE ROLE guest LOGIN PASSWORD '" + databasePassword + "'")
	url := databaseURL(d.Addr())
	runs, s := map[string]*process{}, newStage(t)
	run := func(url string) *process {
		home := tempDir(t)
		return newProcess(t, []string{s.env()}, append([]string{
			binary, "run", "--socket", filepath.Join(home, "api.sock"), "--data-dir", filepath.Join(home, "data"), "--database", url, "--",
		}, serve()...)...).launch()
	}
	nobodyListens := databaseURL(fmt.Sprintf("127.0.0.2:%d", d.Port()))
	for cause, url := range map[string]string{
		"must have the form postgres://":  strings.Replace(url, "postgres://", "mysql://", 1),
		"write @ as %40":                  strings.Replace(url, "shop:", "shop:@", 1),
		"check its port":                  databaseURL("127.0.0.1:port"),
		"password authentication failed":  strings.Replace(url, "shop:", "shop:wrong", 1),
		`database "postgres2" does not`:   url + "2",
		"permission denied for schema fw": strings.Replace(url, "shop:", "guest:", 1),
		"connection refused":              nobodyListens,
	} {
		runs[cause] = run(url)
	}
	for cause, p := range runs {
		contains(t, "log", strings.ReplaceAll(p.wantExit(125).stderr(), `\"`, `"`), cause)
		wantNoPassword(t, p.stdout(), p.stderr())
	}
	equal(t, "what the apps did", len(s.journal()), 0)
}
