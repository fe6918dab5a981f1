package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func answering(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func TestServicesInOneClusterKeepApart(t *testing.T) {
	for _, log := range []string{"raft", "db"} {
		t.Run(log, func(t *testing.T) {
			c := newCluster(t)
			c.raceOnly("a")
			a := c.frontFor("a", answering("shop"), "--service", "shop", "--app-version", "1")
			b := c.frontFor("b", answering("billing"), "--service", "billing", "--app-version", "2")
			if log == "db" {
				c.useSharedDatabase()
			} else {
				c.list(a.member)
			}
			c.start(a.member, b.member)
			a.waitReady("a b")
			contains(t, "members", a.cli("members").wantExit(0).stdout(), "SERVICE", "shop", "billing")
			equal(t, "version", a.members()["b"].AppVersion, "2")

			contains(t, "output", a.cli("drain", "--min-ready", "1", "--timeout", "200ms").wantExit(124).stdout(), "its turn did not come")
			a.cli("drain").wantExit(0)
			equal(t, "reply with only another service ready", get(t, a.url).code, http.StatusServiceUnavailable)

			second := c.frontFor("c", answering("shop"), "--service", "shop", "--app-version", "1")
			c.start(second.member)
			a.waitReady("b c")
			a.await("a hand-over", func() bool { return get(t, a.url).code == http.StatusOK })
			for range 4 {
				equal(t, "reply", get(t, a.url).body, "shop")
			}
			a.cli("resume").wantExit(0)
			a.cli("restart", "--cluster", "--min-ready", "1").wantExit(0)
			equal(t, "restarts", c.noted("a got SIGTERM") && c.noted("c got SIGTERM"), true)
			b.wantUndisturbed()
		})
	}
}

func TestAMemberWithNoServiceMatchesAnyAndWarnsOfAnotherProgram(t *testing.T) {
	const warning = "runs a different program"
	c := newCluster(t)
	c.raceOnly("a")
	a, b, other := c.frontFor("a", answering("a"), "--service", "shop"), c.frontFor("b", answering("b")), c.server("other")
	c.found(a.member, b.member)
	for from, to := range map[gated]gated{a: b, b: a} {
		from.waitReady("a b")
		from.cli("drain", "--min-ready", "1").wantExit(0)
		from.await("a hand-over", func() bool { return get(t, from.url).body == to.name })
		from.cli("resume").wantExit(0)
	}
	equal(t, "a warning of one program", strings.Contains(a.stderr()+b.stderr(), warning), false)

	billing := filepath.Join(tempDir(t), "billing")
	must(t, os.Symlink(testApp, billing))
	other.app = []string{"env", "PASSWORD=s3cret", billing, "serve", "-name", "other"}
	c.start(other)
	for _, m := range []*member{a.member, b.member, other} {
		m.await("the warning", func() bool { return strings.Contains(m.stderr(), warning) })
		equal(t, "the password is in the log", strings.Contains(m.stderr(), "s3cret"), false)
	}
}
