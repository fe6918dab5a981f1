package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testdisk"
)

// A diskCluster has servers with the default lease, each with a disk of its own
// and an app that holds a lock.
type diskCluster struct {
	*cluster
	servers []*member
	disks   map[*member]*testdisk.Disk
	metrics map[*member]string
}

func newDiskCluster(t *testing.T, names ...string) diskCluster {
	t.Helper()
	needRoot(t)
	for _, name := range []string{"mkfs.ext4", "mount", "fsfreeze"} {
		needCommand(t, name)
	}
	c := diskCluster{cluster: newCluster(t, "--lease=10s"), disks: map[*member]*testdisk.Disk{}, metrics: map[*member]string{}}
	c.raceOnly("a", "b") // as a rule the leader, and the first follower
	for _, name := range names {
		disk, address := ok(testdisk.New(32<<20))(t), freeAddr(t)
		t.Cleanup(func() { must(t, disk.Close()) })
		m := c.server(name, "--http", address).withApp("-lock", name)
		must(t, os.Symlink(disk.Path(), m.dataDir()))
		c.servers, c.disks[m], c.metrics[m] = append(c.servers, m), disk, "http://"+address+"/metrics"
	}
	c.found(c.servers...)
	for _, m := range c.servers {
		c.waitNoted(m.name + " uses " + m.name)
		m.await("the voters", func() bool { return len(strings.Fields(m.voters())) == min(len(names), 3) && m.leader() != "" })
	}
	return c
}

// freeze thaws at the latest before the members are killed, which it would prevent.
func (c diskCluster) freeze(m *member) (thaw func()) {
	must(c.t, c.disks[m].Freeze())
	thaw = sync.OnceFunc(func() { must(c.t, c.disks[m].Thaw()) })
	c.t.Cleanup(thaw)
	return thaw
}

// fill also writes, through another member, more than m's files have room for.
func (c diskCluster) fill(m *member) {
	must(c.t, c.disks[m].Fill())
	for i := range 12 {
		without(c.servers, m)[0].call("map/put", object{"map": "m", "key": fmt.Sprint(i), "value": strings.Repeat("x", 200<<10)})
	}
}

// waitDisk waits until each of viewers says that of m's disk.
func waitDisk(m *member, trouble string, viewers ...*member) {
	m.t.Helper()
	for _, v := range viewers {
		v.await(fmt.Sprintf("%s to see the disk of %s as %q", v.name, m.name, trouble), func() bool { return v.members()[m.name].Disk == trouble })
	}
}

// waitAllToTell waits until every server shows the trouble in its table, its metrics and its log.
func (c diskCluster) waitAllToTell(sick *member, trouble string) {
	c.t.Helper()
	waitDisk(sick, trouble, c.servers...)
	for _, m := range c.servers {
		contains(c.t, "members", m.cli("members").wantExit(0).stdout(), "the disk of "+sick.name+" is "+trouble)
		contains(c.t, "metrics", get(c.t, c.metrics[m]).body, `fwdsupervisor_members_with_disk_trouble{kind="`+trouble+`"} 1`)
		m.waitLog("member's disk is " + trouble)
	}
	contains(c.t, "its metrics", get(c.t, c.metrics[sick]).body, `fwdsupervisor_disk_trouble{kind="`+trouble+`"} 1`)
}

func namesOf(members []*member) string {
	var names []string
	for _, m := range members {
		names = append(names, m.name)
	}
	return strings.Join(names, " ")
}

func TestALeadersStalledDiskFencesNobody(t *testing.T) {
	c := newDiskCluster(t, "a", "b", "c")
	old := byName(c.servers, c.servers[0].leader())
	others, mend := without(c.servers, old), c.freeze(old)
	c.waitAllToTell(old, "stalled")
	old.waitLog("giving up the lead, since this member's disk is stalled")
	var heir string
	others[0].await("a new leader", func() bool { heir = others[0].leader(); return heir != "" && heir != old.name })
	equal(t, "critical", others[0].critical(), namesOf(others))
	throughout(t, 2*pastShortLease, "one leader, for a whole lease", func() bool { return others[0].leader() == heir })
	for _, m := range others {
		m.wantQuorum()
		m.wantUndisturbed()
	}

	// The cluster now needs the disk that was in trouble.
	mend()
	waitDisk(old, "", c.servers...)
	old.wantUndisturbed()
	c.kill(without(others, byName(others, heir))...)
	old.wantQuorum()
}

func TestAVoteLeavesAFollowersFullDisk(t *testing.T) {
	c := newDiskCluster(t, "a", "b", "c", "d")
	leader := byName(c.servers, c.servers[0].leader())
	sick := byName(c.servers, strings.Fields(leader.named(func(r memberRow) bool { return r.Voter && !r.Leader }))[0])
	healthy, mend := without(c.servers, sick), func() { must(t, c.disks[sick].Free()) }
	c.fill(sick)
	c.waitAllToTell(sick, "full")
	for _, m := range c.servers {
		m.waitVoters(namesOf(healthy))
		equal(t, "critical, to "+m.name, m.critical(), "")
	}
	leader.waitLog("disk=full")

	// One more failure, and with it a term that the sick member cannot save.
	c.kill(leader)
	survivors := without(healthy, leader)
	for _, m := range survivors {
		m.wantQuorum()
		m.wantUndisturbed()
	}
	mend()
	waitDisk(sick, "", survivors...)
	sick.waitVoters(namesOf(without(c.servers, leader)))
	sick.wantUndisturbed()
}

func TestAStalledDiskHoldsUpNeitherAStopNorFencing(t *testing.T) {
	c := newDiskCluster(t, "a", "b", "c", "d")
	leader := byName(c.servers, c.servers[0].leader())
	followers := strings.Fields(leader.named(func(r memberRow) bool { return r.Voter && !r.Leader }))
	leaver, fenced := byName(c.servers, followers[0]), byName(c.servers, followers[1])

	thaw := c.freeze(leaver)
	waitDisk(leaver, "stalled", leaver)
	leaver.signal(syscall.SIGTERM)
	leaver.waitLog("stopped")
	leader.waitSees(leaver, "left")
	thaw()
	leaver.wantExit(0)

	thaw = c.freeze(fenced)
	waitDisk(fenced, "stalled", fenced)
	c.kill(without(without(c.servers, leaver), fenced)...)
	equal(t, "its state", fenced.status().State, "running")
	c.waitNoted(fenced.name + " exited")
	fenced.waitLog("stopped")
	thaw()
	fenced.wantExit(123)
}

func TestASoleVoterWithAFullDiskIsNotCalledSafe(t *testing.T) {
	c := newDiskCluster(t, "a")
	a := c.servers[0]
	must(t, c.disks[a].Fill())
	waitDisk(a, "full", a)
	equal(t, "critical", a.critical(), "a")
	contains(t, "table", a.cli("members").wantExit(0).stdout(), "too few voters")
}
