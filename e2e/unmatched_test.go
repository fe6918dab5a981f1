package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

func TestAnApplicationNameThatNeverMatched(t *testing.T) {
	long(t)
	server := testpg.New(t, testpg.Options{Settings: map[string]string{"log_disconnections": "on", "log_line_prefix": "%a "}})
	named := func(name string) spec {
		return spec{yaml: postgresHook(fmt.Sprintf("{postgres: {url: %q, application-name: %s}}", server.URL()+"&keepalives_idle=30", name))}
	}
	app := testpg.Connect(t, server.URL()+"&application_name=shop")

	t.Run("is in the log and the report", func(t *testing.T) {
		s := start(t, named("shpo"))
		s.signal(syscall.SIGTERM)
		s.wantExit(0)
		contains(t, "log", s.stderr(), "shpo", "never matched")
		report := decode[struct{ Notes []string }](t, readFile(t, s.home+"/report.json"))
		contains(t, "notes", strings.Join(report.Notes, "\n"), `"shpo" has never matched`, `named "shop"`)
	})

	t.Run("is not a pool that has closed its sessions", func(t *testing.T) {
		polls := func() int { return strings.Count(server.Log(), "fwdsupervisor LOG:  disconnection") }
		before := polls()
		s := start(t, named("shop"))
		eventually(t, "a poll has ended", func() bool { return polls() > before })
		must(t, app.Close(t.Context()))
		eventually(t, "the session has ended", func() bool { return strings.Contains(server.Log(), "shop LOG:  disconnection") })
		s.signal(syscall.SIGTERM)
		s.wantExit(0)
		if strings.Contains(s.stderr(), "never matched") {
			t.Errorf("a false alarm:\n%s", s.stderr())
		}
	})
}
