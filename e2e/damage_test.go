package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

func (m *member) recoverCluster(flags ...string) *process {
	return newProcess(m.cluster.t, nil, append([]string{binary, "cluster", "recover", "--data-dir", m.dataDir()}, flags...)...).launch()
}

// flipBitOf changes the last place where a file in m's folder has text.
func (m *member) flipBitOf(text, pattern string) (path string) {
	t := m.cluster.t
	t.Helper()
	for _, path := range ok(filepath.Glob(filepath.Join(m.dataDir(), "cluster", pattern)))(t) {
		content := ok(os.ReadFile(path))(t)
		if at := bytes.LastIndex(content, []byte(text)); at >= 0 {
			content[at+len(text)-4] ^= 8
			must(t, os.WriteFile(path, content, 0o600))
			return path
		}
	}
	t.Fatalf("no file %s has %q", pattern, text)
	return ""
}

func TestADamagedFolderIsRefusedAndCanBeSalvaged(t *testing.T) {
	c := newCluster(t, shortLease)
	a := c.locator("a")
	c.found(a)
	token := leaveRecords(a)
	c.stop(a)
	c.start(a) // which moves the journal's entries to a segment
	ok(a.dial().Map("accounts").Put(bounded(t), "ann", "balance=1000"))(t)
	c.kill(a)

	wantRefused := func(p *process, path string) {
		t.Helper()
		contains(t, "log", p.wantExit(125).stderr(), path+" is corrupt", "runbook")
		equal(t, "a stack trace", bytes.Contains([]byte(p.stderr()), []byte("goroutine")), false)
	}
	path := a.flipBitOf("prices", "log/*")
	wantRefused(a.begin().process, path)
	content := bytes.ReplaceAll(ok(os.ReadFile(path))(t), []byte("praces"), []byte("prices"))
	must(t, os.WriteFile(path, content, 0o600))

	path = a.flipBitOf("balance=1000", "raft.journal")
	wantRefused(a.begin().process, path)
	wantRefused(a.recoverCluster(), path)
	a.recoverCluster("--discard-damaged").wantExit(0)
	c.start(a)
	wantRecords(a, token)
	contains(t, "what was given up", a.post("map/get", object{"map": "accounts", "key": "ann"}).body, "not_found")
}

func TestAnEntryThatIsDamagedWhileItsLeaderRunsIsNotReplicated(t *testing.T) {
	c := newCluster(t, shortLease)
	a, b := c.locator("a"), c.locator("b")
	c.found(a)
	accounts := a.dial().Map("accounts")
	ok(accounts.Put(bounded(t), "ann", "balance=1000"))(t)
	for i := range 300 { // out of the journal and the cache
		ok(accounts.Put(bounded(t), "bob", i))(t)
	}
	path := a.flipBitOf("balance=1000", "log/*")
	b.begin()
	contains(t, "log", a.wantExit(125).stderr(), path+" is corrupt", "runbook")
}

func TestTheReleaseRefusesAConvertedFolder(t *testing.T) {
	c := newCluster(t, shortLease)
	a := c.locator("a").runsRelease()
	c.found(a)
	token := leaveRecords(a)
	c.stop(a)
	for range 2 {
		a.program = ""
		c.start(a)
		c.stop(a)
		a.runsRelease().begin().wantRefused("has format 2, and this program knows format 1")
	}
	a.program = ""
	c.start(a)
	wantRecords(a, token)
}

func TestAfterRecoveryOldMembersAreFailedAndKeepTheirLocksForALease(t *testing.T) {
	c := newCluster(t, shortLease)
	a, s, late := c.locator("a").runsRelease(), c.server("s", "--lease=5m").runsRelease(), c.locator("late").runsRelease()
	c.found(a)
	c.start(s)
	s.hold("k")
	a.wantQuorum() // so that it has all that went before
	c.kill(a, s)

	a.recoverCluster().wantExit(0)
	a.program = ""
	c.start(a)
	equal(t, "s", []string{a.members()["s"].State, a.members()["s"].Status}, []string{"failed", ""})
	c.start(late)
	equal(t, "version", a.clusterVersion(), 1)
	for _, m := range []*member{a, late} {
		wantError(t, errorOf(clientSession(t, m.dial()).Acquire(bounded(t), "k", client.LockOptions{NoWait: true})), client.Locked)
	}
	equal(t, "the release's copy", late.sharedState(0), a.sharedState(0))
	equal(t, "s to the release", late.members()["s"].Status, "failed")
}
