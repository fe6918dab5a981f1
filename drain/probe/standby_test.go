package probe_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

func TestPostgresWithAStandby(t *testing.T) {
	t.Parallel()
	primary := testpg.New(t, testpg.Options{})
	standby := testpg.NewStandby(t, primary)
	urlOf := func(hosts ...string) string { return "postgres://postgres@" + strings.Join(hosts, ",") + "/postgres" }
	both := urlOf(standby.Addr(), primary.Addr())
	testpg.Connect(t, primary.URL()+"&application_name=shop", "BEGIN", "PREPARE TRANSACTION 'shop'", "BEGIN")
	testpg.Connect(t, standby.URL()+"&application_name=reports", "BEGIN")

	t.Run("the primary is found", func(t *testing.T) {
		for _, query := range []string{"", "?target_session_attrs=any", "?target_session_attrs=read-write", "?target_session_attrs=prefer-standby"} {
			wantPostgresCount(t, probe.PostgresOpen, both+query, "shop", 1)
			wantPostgresCount(t, probe.PostgresPrepared, both+query, "shop", 1)
		}
	})

	t.Run("an app on the standby is counted there, once", func(t *testing.T) {
		for _, url := range []string{
			urlOf(standby.Addr()), both, urlOf(standby.Addr(), standby.Addr(), primary.Addr()),
			urlOf(primary.Addr(), standby.Addr()) + "?target_session_attrs=standby",
		} {
			wantPostgresCount(t, probe.PostgresOpen, url, "reports", 1)
		}
	})

	t.Run("a silent host leaves time for the next", func(t *testing.T) {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
		count, err := probe.PostgresOpen(urlOf(silent.Addr().String(), primary.Addr()), "shop")
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		if got, err := count(ctx); got != 1 || err != nil {
			t.Errorf("got %d, %v", got, err)
		}
	})

	t.Run("without the primary the count is unknown", func(t *testing.T) {
		if err := primary.Stop(); err != nil {
			t.Fatal(err)
		}
		for _, build := range []postgresProbe{probe.PostgresOpen, probe.PostgresPrepared} {
			_, err := pollPostgres(t, build, both, "shop")
			wantPostgresError(t, err, "standby")
		}
		wantPostgresCount(t, probe.PostgresOpen, both+"?target_session_attrs=standby", "reports", 1)
	})
}
