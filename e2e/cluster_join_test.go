package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// foundingTime is longer than founders listen for an existing cluster.
const foundingTime = 4 * time.Second

var joinedLine = regexp.MustCompile(`joined the cluster.* id=(\w+)`)

func (m *member) clusterID() string {
	m.t.Helper()
	m.waitLog("joined the cluster")
	return joinedLine.FindStringSubmatch(m.stderr())[1]
}

func (m *member) founded() bool { return strings.Contains(m.stderr(), "founded a cluster") }

func (m *member) critical() string { return m.named(func(r memberRow) bool { return r.Critical }) }

// wantRefused waits for a run that must end, with these words, before its app starts.
func (m *member) wantRefused(words ...string) {
	m.t.Helper()
	contains(m.t, "log of "+m.name, strings.ReplaceAll(m.wantExit(125).stderr(), `\"`, `"`), words...)
	equal(m.t, "the app of "+m.name+" started", m.noted(m.name+" started"), false)
}

func TestClusterIsFoundedByAllFoundersAndJoinedThroughAny(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("a", "s1")
	a, b, s1 := c.locator("a"), c.locator("b"), c.server("s1")
	c.list(a, b)
	nothingFounded := func() bool { return !a.founded() && !s1.founded() && len(c.journal()) == 0 }
	a.begin()
	s1.begin()
	a.waitLog("waiting for all founders to answer: " + b.bind)
	s1.waitLog("waiting for a cluster")
	throughout(t, foundingTime, "no cluster without b", nothingFounded)
	equal(t, "ready", s1.status().Ready, false)

	b.beginWith(b.bind, a.bind, s1.bind)
	a.waitLog("founder b to have the same --locators")
	throughout(t, foundingTime, "no cluster while the lists differ", func() bool { return nothingFounded() && !b.founded() })
	c.stop(b)

	b.beginWith(b.bind, a.bind)
	c.waitNoted("s1 started")
	equal(t, "exactly one founded", a.founded() != b.founded(), true)
	s1.waitVoters("a b s1")
	equal(t, "critical", s1.critical(), "")
	equal(t, "a locator", s1.members()["a"].Role, "locator")
	contains(t, "table", a.cli("members").wantExit(0).stdout(), "s1", b.bind, "survives the loss of any one")

	s2, s3, s4 := c.server("s2").beginWith(a.bind), c.server("s3").beginWith(b.bind), c.server("s4", "--weight=0").beginWith(s1.bind)
	for _, m := range []*member{b, s1, s2, s3, s4} {
		equal(t, "cluster of "+m.name, m.clusterID(), a.clusterID())
		m.wantQuorum()
	}
	a.waitVoters("s1 s2 s3")
}

func TestClusterAdmission(t *testing.T) {
	c := newCluster(t, "--lease=10s") // a refusal waits for a renewal
	c.raceOnly("lone", "early", "foreign")
	lone, foreign := c.locator("lone").begin(), c.locator("foreign").begin()
	ours, theirs := lone.clusterID(), foreign.clusterID()
	c.stop(foreign)
	c.list(lone)
	equal(t, "critical", lone.critical(), "lone")
	contains(t, "table", lone.cli("members").wantExit(0).stdout(), "the loss of lone would stop the cluster")

	old := c.server("old", "--app-version=1.0")
	c.start(old)
	lone.waitVoters("old")
	equal(t, "critical", lone.critical(), "old")
	held := old.hold("k")

	foreign.withApp().begin() // as its cluster's only voter, it needs nobody to elect it
	c.server("named", "--cluster-name=staging").begin().wantRefused(`"staging"`, `"default"`)
	c.server("early", "--app-version=2.0").begin().wantRefused(`"1.0"`, `"2.0"`, "--accept-version")
	c.server("wrong", "--app-version=2.0", "--accept-version=0.9").begin().wantRefused(`"1.0"`, `"2.0"`)
	foreign.wantRefused(ours, theirs)
	equal(t, "members", lone.named(func(memberRow) bool { return true }), "lone old")
	must(t, held.Release(bounded(t)))
	old.wantUndisturbed()

	jars := func(content string) string {
		return "--app-files=" + filepath.Dir(writeFile(t, tempDir(t), "lib/shop.jar", content)) + "/*.jar"
	}
	upgraded := c.server("upgraded", jars("two"), "--accept-version=1.0")
	c.start(upgraded)
	c.stop(old)
	c.start(c.server("copy", jars("two")))
	digest := upgraded.members()["upgraded"].AppVersion
	patched := c.server("patched", jars("three")).begin()
	patched.wantRefused(`app version "`+digest, `this member has "sha256:`)
	equal(t, "the digests are the same", strings.Contains(patched.stderr(), `this member has \"`+digest), false)
}

func TestClusterMembersReturnMovedOrWiped(t *testing.T) {
	needCommand(t, "unshare")
	c := newClusterOnHosts(t)
	c.raceOnly("a")
	a, b, s := c.locator("a"), c.locator("b"), c.server("s", shortLease).withApp("-lock", "k")
	names := tempDir(t)
	publish := func() {
		writeFile(t, names, "hosts", a.host.Addr.String()+" a.test\n"+b.host.Addr.String()+" b.test\n")
	}
	withNames := []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, writeFile(t, names, "hosts", "")}
	a.wrapper, b.wrapper, s.wrapper = withNames, withNames, withNames
	c.locators = []string{"a.test[10334]", "b.test:10334"}
	for _, m := range []*member{a, b, s} {
		m.begin()
	}
	s.waitLog("lookup a.test")
	publish()
	c.waitNoted("s uses k")
	s.waitVoters("a b s")
	id := s.clusterID()
	ok(s.dial().Map("m").Put(bounded(t), "key", "kept"))(t)

	// A voter crashes, and comes back at another address.
	c.kill(b)
	b.move()
	publish()
	c.start(b)
	s.await("b's new address", func() bool { return s.members()["b"].Address == b.bind })
	c.kill(a)
	s.wantQuorum() // which needs b's vote

	// Another comes back with an empty disk.
	a.wipe()
	c.start(a)
	equal(t, "cluster", a.clusterID(), id)
	equal(t, "copy", string(ok(a.dial().Map("m").Get(bounded(t), "key"))(t).Value), `"kept"`)
	s.waitVoters("a b s")
	s.await("a vote to spare", func() bool { return s.critical() == "" })
	s.wantUndisturbed()

	// The old run of a server is cut off, not dead, when the new one starts.
	c.isolate(s)
	again := c.locator("s")
	again.app, again.wrapper = serve("-name", "again", "-lock", "k"), withNames
	must(t, c.net.Cut(hostsOf(s), hostsOf(again)))
	again.begin()
	c.waitNoted("again uses k")
	s.wantExit(123)
	c.wantOrder("s exited", "again started")
	equal(t, "address", a.members()["s"].Address, again.bind)
}

func TestClusterIsNotFoundedAgainByWipedLocators(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("a")
	a, b := c.locator("a"), c.locator("b")
	s1, s2, s3 := c.server("s1"), c.server("s2"), c.server("s3")
	c.list(a, b)
	c.start(a, b, s1, s2, s3)
	s1.waitVoters("s1 s2 s3")
	held := s1.hold("k")

	c.stop(a, b)
	a.wipe()
	b.wipe()
	c.start(a, b)
	for _, m := range []*member{a, b} {
		equal(t, m.name+" founded", m.founded(), false)
		equal(t, "cluster of "+m.name, m.clusterID(), s1.clusterID())
		wantError(t, errorOf(clientSession(t, m.dial()).Acquire(bounded(t), "k", client.LockOptions{NoWait: true})), client.Locked)
	}
	must(t, held.Release(bounded(t)))
}

func TestClusterRecover(t *testing.T) {
	c := newCluster(t, shortLease)
	c.raceOnly("a")
	a, b, s := c.locator("a"), c.locator("b"), c.server("s")
	c.list(a, b)
	c.start(a, b, s)
	s.waitVoters("a b s")
	id, token := s.clusterID(), leaveRecords(s)
	recoverFrom := func(m *member) *process {
		return newProcess(t, nil, binary, "cluster", "recover", "--data-dir", m.dataDir()).launch()
	}
	a.wantQuorum() // so that it has all that went before
	recoverFrom(a).wantExit(125)

	c.kill(a, b, s)
	b.wipe()
	s.wipe()
	recoverFrom(b).wantExit(125)
	a.begin().waitLog("cluster recover")
	contains(t, "log", a.stderr(), "no word from the voters")
	c.stop(a)

	recoverFrom(a).wantExit(0)
	c.start(a, b, s)
	equal(t, "the id is the old one", s.clusterID() == id, false)
	wantRecords(s, token)
	s.waitVoters("a b s")
}
