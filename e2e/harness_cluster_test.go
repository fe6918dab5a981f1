package e2e

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testnet"
)

// Each member has a lease of its own: a short one if the test waits for it to
// run out, and otherwise one that outlasts any stall of a loaded machine.
const (
	shortLease = "--lease=4s"
	longLease  = "--lease=20s"
)

// clusterSlots keeps the load so low that it fences nobody.
var clusterSlots = make(chan struct{}, 4)

// A cluster is a test's members. Their apps share one stage, so its journal
// orders what happens on all of them, and fails the test if two ever clash.
type cluster struct {
	stage
	t        *testing.T
	program  string
	raced    []string // if set, the only members that run program
	flags    []string // for every member
	locators []string // the list that a member gets when it starts
	net      *testnet.Network
	secret   string
}

// newCluster is on loopback. It makes the test a long one, and a test has one at most.
func newCluster(t *testing.T, flags ...string) *cluster {
	t.Helper()
	long(t)
	clusterSlots <- struct{}{}
	t.Cleanup(func() { <-clusterSlots })
	c := &cluster{stage: newStage(t), t: t, program: raceBinary, flags: append([]string{longLease}, flags...)}
	t.Cleanup(func() {
		journal := strings.Join(c.journal(), "\n")
		if strings.Contains(journal, " clashed on ") {
			t.Error("a lock had two holders")
		}
		if t.Failed() {
			t.Logf("journal:\n%s", journal)
		}
	})
	return c
}

// newClusterOnHosts gives each member a host of its own, so that links can be cut.
func newClusterOnHosts(t *testing.T, flags ...string) *cluster {
	t.Helper()
	needRoot(t)
	for _, name := range []string{"ip", "nft", "nsenter"} {
		needCommand(t, name)
	}
	c := newCluster(t, flags...)
	c.net, c.secret = ok(testnet.New())(t), newSecret(t)
	t.Cleanup(func() { must(t, c.net.Close()) })
	return c
}

// raceOnly leaves the race detector to the members that the test is about. The
// others make up the numbers, with the static binary.
func (c *cluster) raceOnly(names ...string) { c.raced = names }

func (c *cluster) programOf(name string) string {
	if c.raced != nil && !slices.Contains(c.raced, name) {
		return binary
	}
	return c.program
}

func newSecret(t *testing.T) (path string) {
	t.Helper()
	path = filepath.Join(tempDir(t), "secret")
	newProcess(t, nil, binary, "keygen", path).launch().wantExit(0)
	return path
}

// A member keeps its name, address and data folder from one run to the next.
// Its fields may be changed between runs.
type member struct {
	*supervisor // its latest run
	cluster     *cluster
	name        string
	folder      string
	flags       []string
	app         []string // nil for a locator
	program     string   // default: the cluster's
	secret      string
	wrapper     []string
	host        *testnet.Host
	bind, peer  string
}

// locator describes a member, and does not start it.
func (c *cluster) locator(name string, flags ...string) *member {
	c.t.Helper()
	m := &member{cluster: c, name: name, folder: memoryDir(c.t), flags: flags, secret: c.secret}
	m.move()
	return m
}

// server is like locator. Its app has the member's name in the journal.
func (c *cluster) server(name string, flags ...string) *member {
	c.t.Helper()
	return c.locator(name, flags...).withApp()
}

// withApp sets the test app's flags.
func (m *member) withApp(flags ...string) *member {
	m.app = serve(append([]string{"-name", m.name}, flags...)...)
	return m
}

// move gives the member's next run a new address.
func (m *member) move() {
	c := m.cluster
	c.t.Helper()
	if c.net == nil {
		m.bind, m.peer = freeAddr(c.t), freeAddr(c.t)
		return
	}
	m.host = ok(c.net.AddHost())(c.t)
	m.bind, m.peer = m.host.Addr.String()+":10334", m.host.Addr.String()+":11334"
}

func (m *member) dataDir() string { return filepath.Join(m.folder, "data") }

func (m *member) wipe() { must(m.cluster.t, os.RemoveAll(m.dataDir())) }

// begin launches a run, and does not wait for it to join.
func (m *member) begin() *member {
	m.cluster.t.Helper()
	return m.beginWith(m.cluster.locators...)
}

func (m *member) beginWith(locators ...string) *member {
	c := m.cluster
	c.t.Helper()
	s := &supervisor{t: c.t, home: m.folder, stage: c.stage, api: api{c.t, filepath.Join(m.folder, "api.sock")}}
	command, app := "locator", []string(nil)
	if m.app != nil {
		command, app = "run", append([]string{"--"}, m.app...)
	}
	argv := slices.Concat(m.wrapper, []string{
		cmp.Or(m.program, c.programOf(m.name)), command, "--name", m.name, "--bind", m.bind, "--peer-bind", m.peer,
		"--socket", s.socket, "--data-dir", m.dataDir(), "--report", filepath.Join(s.home, "report.json"),
	})
	if len(locators) > 0 {
		argv = append(argv, "--locators", strings.Join(locators, ","))
	}
	if m.secret != "" {
		argv = append(argv, "--secret-file", m.secret)
	}
	if m.host != nil {
		argv = m.host.Command(argv...)
	}
	s.process = newProcess(c.t, []string{c.env()}, slices.Concat(argv, c.flags, m.flags, app)...).launch()
	m.supervisor = s
	return m
}

// found starts a cluster whose list is these members.
func (c *cluster) found(founders ...*member) {
	c.t.Helper()
	c.list(founders...)
	c.start(founders...)
}

func (c *cluster) list(founders ...*member) {
	c.locators = nil
	for _, m := range founders {
		c.locators = append(c.locators, m.bind)
	}
}

// start launches the members together, and returns once they and their apps run.
func (c *cluster) start(members ...*member) {
	c.t.Helper()
	before := make([]int, len(members))
	for i, m := range members {
		before[i] = c.timesNoted(m.name + " started")
		m.begin()
	}
	for i, m := range members {
		m.waitState("running")
		if slices.Contains(m.app, testApp) {
			m.await("the app of "+m.name, func() bool { return c.timesNoted(m.name+" started") > before[i] })
		}
	}
}

// stop asks all at once, and wants a clean exit of each.
func (c *cluster) stop(members ...*member) {
	c.t.Helper()
	for _, m := range members {
		m.signal(syscall.SIGTERM)
	}
	for _, m := range members {
		m.wantExit(0)
	}
}

func (c *cluster) kill(members ...*member) {
	c.t.Helper()
	for _, m := range members {
		m.signal(syscall.SIGKILL)
	}
	for _, m := range members {
		m.wait()
	}
}

func hostsOf(members ...*member) (hosts []*testnet.Host) {
	for _, m := range members {
		hosts = append(hosts, m.host)
	}
	return hosts
}

// isolate cuts the members off from all others, until heal.
func (c *cluster) isolate(members ...*member) { must(c.t, c.net.Isolate(hostsOf(members...)...)) }

func (c *cluster) heal() { must(c.t, c.net.Heal()) }

// wantOrder checks that the entries were first noted in this order.
func (c *cluster) wantOrder(entries ...string) {
	c.t.Helper()
	journal, last := c.journal(), -1
	for _, entry := range entries {
		at := slices.Index(journal, entry)
		if at <= last {
			c.t.Errorf("the journal does not have, in this order: %s", strings.Join(entries, "; "))
			return
		}
		last = at
	}
}

type memberRow struct {
	Name, State, Status, Role, Address string
	Condition, Reason                  string
	Version, Disk                      string
	Voter, Leader, Critical            bool
	Weight                             int
	AppVersion                         string `json:"app_version"`
}

// members is the cluster as m sees it, by name. It is empty if m does not answer.
func (m *member) members() map[string]memberRow {
	m.t.Helper()
	rows := map[string]memberRow{}
	if got := m.read("members"); got.code == http.StatusOK {
		for _, row := range decode[[]memberRow](m.t, got.body) {
			rows[row.Name] = row
		}
	}
	return rows
}

// named lists, sorted and with spaces between, the members of which holds is true.
func (m *member) named(holds func(memberRow) bool) string {
	m.t.Helper()
	var names []string
	for name, row := range m.members() {
		if holds(row) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (m *member) leader() string { return m.named(func(r memberRow) bool { return r.Leader }) }
func (m *member) voters() string { return m.named(func(r memberRow) bool { return r.Voter }) }

func (m *member) waitVoters(names string) {
	m.t.Helper()
	m.await(m.name+" to see the voters "+names, func() bool { return m.voters() == names && m.leader() != "" })
}

func (m *member) waitSees(other *member, state string) {
	m.t.Helper()
	m.await(m.name+" to see "+other.name+" as "+state, func() bool { return m.members()[other.name].State == state })
}

// bounded ends after waitLimit.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	t.Cleanup(cancel)
	return ctx
}

func (m *member) dial() *client.Client { return dialClient(m.t, m.socket) }

// hold takes a lock for the test itself, in a session of its own.
func (m *member) hold(key string) *client.Lock {
	m.t.Helper()
	ctx := bounded(m.t)
	session := ok(m.dial().OpenSession(ctx, client.SessionOptions{}))(m.t)
	return ok(session.Acquire(ctx, key, client.LockOptions{Wait: waitLimit}))(m.t)
}

// wantQuorum has a lock granted through m, and returns its token.
func (m *member) wantQuorum() uint64 {
	m.t.Helper()
	lock := m.hold("quorum")
	must(m.t, lock.Release(bounded(m.t)))
	return lock.Token()
}

// wantUndisturbed checks that m's app has only ever been started, and lost nothing.
func (m *member) wantUndisturbed() {
	m.t.Helper()
	equal(m.t, "state of "+m.name, m.status().State, "running")
	for _, entry := range m.journal() {
		if strings.HasPrefix(entry, m.name+" got ") || strings.HasPrefix(entry, m.name+" lost ") {
			m.t.Errorf("the journal has %q", entry)
		}
	}
}

// lockJob prepares a `lock` command on m, whose job and its worker ignore signals.
func (m *member) lockJob(name, key string) *process {
	m.t.Helper()
	job := m.command(append([]string{"lock", key, "--"}, serve("-name", name, "-use", key, "-stubborn", "-worker")...)...)
	job.cmd.Env = append(job.cmd.Env, m.env())
	return job
}
