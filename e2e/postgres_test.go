package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

const probePassword = "s3cret"

func postgresHook(wait string) string { return "hooks:\n  - name: xa\n    wait: " + wait + "\n" }

func (p *process) wantNoPassword(more string) {
	p.t.Helper()
	if text := p.stdout() + p.stderr() + more; strings.Contains(text, probePassword) {
		p.t.Errorf("the password is shown:\n%s", text)
	}
}

func TestPostgresProbe(t *testing.T) {
	long(t)
	server := testpg.New(t, testpg.Options{})
	testpg.Connect(t, server.URL(), "CREATE ROLE shop LOGIN PASSWORD '"+probePassword+"'", "BEGIN", "PREPARE TRANSACTION 'another app'")
	url := fmt.Sprintf("postgres://shop:%s@%s/postgres", probePassword, server.Addr())
	prepared := func(prefix string) string {
		return postgresHook(fmt.Sprintf("{postgres: {url: %q, gid-prefix: %s}, counts: in-doubt, interval: 100ms}", url, prefix))
	}

	t.Run("ignore lists prepared transactions and does not wait", func(t *testing.T) {
		s := start(t, spec{yaml: prepared("left_"), flags: []string{"--timeout", "-1"}})
		testpg.Connect(t, url, "BEGIN", "PREPARE TRANSACTION 'left_1'", "BEGIN", "PREPARE TRANSACTION 'left_2'")
		s.waitLog("transactions are in doubt")
		testpg.Connect(t, url, "BEGIN", "PREPARE TRANSACTION 'left_3'")
		s.signal(syscall.SIGTERM)
		s.wantExit(0)
		equal(t, "in doubt", s.unsettledAtExit().InDoubt, []unsettledEntry{{ID: "xa", Count: 3}})
		equal(t, "abandoned", s.report().lost(), map[string]int{})
	})

	t.Run("open transactions hold the stop", func(t *testing.T) {
		hook := postgresHook(fmt.Sprintf("{postgres: {url: %q, application-name: shop}}", url))
		s := start(t, spec{yaml: hook, flags: []string{"--timeout", "-1"}})
		app := testpg.Connect(t, url+"?application_name=shop", "BEGIN")
		s.signal(syscall.SIGTERM)
		contains(t, "wait", s.waitHook("xa").WaitingFor.Text, `1 job in "xa"`)
		s.wantJournal("app started")
		testpg.Exec(t, app, "COMMIT")
		s.wantExit(0)
	})

	t.Run("wait holds the stop until the commit, through an outage", func(t *testing.T) {
		s := start(t, spec{yaml: prepared("131077_"), flags: []string{waitForInDoubt, "--timeout", "-1"}})
		testpg.Connect(t, url, "BEGIN", "PREPARE TRANSACTION '131077_Z3RyaWQ=_YnF1YWw='")
		waitingFor := func(text string) {
			s.waitStatus(text, func(got status) bool { return strings.Contains(got.WaitingFor.Text, text) })
		}
		s.signal(syscall.SIGTERM)
		waitingFor(`1 in-doubt transaction in "xa"`)

		must(t, server.Stop())
		waitingFor("unknown")
		throughout(t, 300*time.Millisecond, "the app has no signal", func() bool { return len(s.journal()) == 1 })
		s.wantNoPassword(s.read("status").body)
		must(t, server.Restart())
		waitingFor(`1 in-doubt transaction in "xa"`)

		testpg.Connect(t, url, "COMMIT PREPARED '131077_Z3RyaWQ=_YnF1YWw='")
		s.wantExit(0)
		equal(t, "in doubt", s.unsettledAtExit().InDoubt, []unsettledEntry{})
		equal(t, "finished", s.report().Finished, 1)
	})
}

func TestAMemberTakesLibpqKeepalives(t *testing.T) {
	long(t)
	url := databaseURL(newDatabase(t).Addr()) + "?keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3"
	s := start(t, spec{flags: []string{"--database", url}})
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
}
