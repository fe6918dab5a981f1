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

type postgresProbe func(url, argument string) (probe.Counter, error)

func pollPostgres(t *testing.T, build postgresProbe, url, argument string) (int, error) {
	t.Helper()
	count, err := build(url, argument)
	if err != nil {
		t.Fatal(err)
	}
	return count(t.Context())
}

func wantPostgresCount(t *testing.T, build postgresProbe, url, argument string, want int) {
	t.Helper()
	if got, err := pollPostgres(t, build, url, argument); got != want || err != nil {
		t.Errorf("%q: got %d, %v; want %d", argument, got, err, want)
	}
}

func wantPostgresError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got error %v; want one with %q and no password", err, want)
	}
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := testpg.New(t, testpg.Options{})
	url, watcher := server.URL(), "postgres://watcher:s3cret%40@"+server.Addr()+"/postgres"
	admin := testpg.Connect(t, url, "CREATE DATABASE other TEMPLATE template0", "CREATE ROLE watcher LOGIN PASSWORD 's3cret@'")

	t.Run("a prefix is plain text, in this database alone", func(t *testing.T) {
		for _, gid := range []string{"a_1", "a_2", "ab3", "a%4", `it''s\5`} {
			testpg.Exec(t, admin, "BEGIN", "PREPARE TRANSACTION '"+gid+"'")
		}
		testpg.Connect(t, url+"&dbname=other", "BEGIN", "PREPARE TRANSACTION 'a_6'")
		for prefix, want := range map[string]int{"": 5, "a": 4, "a_": 2, "a%": 1, `it's\`: 1, "A": 0, "_": 0, "1": 0} {
			wantPostgresCount(t, probe.PostgresPrepared, watcher, prefix, want)
		}
	})

	t.Run("only the app's open transactions count", func(t *testing.T) {
		asApp := url + "&application_name=shop"
		app := testpg.Connect(t, asApp, "BEGIN")
		testpg.Connect(t, asApp)
		testpg.Connect(t, url+"&application_name=shop2", "BEGIN")
		wantPostgresCount(t, probe.PostgresOpen, asApp, "shop", 1)
		wantPostgresCount(t, probe.PostgresOpen, url, "fwdsupervisor", 0)
		testpg.Exec(t, app, "COMMIT")
		wantPostgresCount(t, probe.PostgresOpen, asApp, "shop", 0)
	})

	t.Run("a name is unmatched until any session has had it", func(t *testing.T) {
		// The server cuts and alters this name, and shows the result.
		app := testpg.Connect(t, url+"&application_name=caf%C3%A9"+strings.Repeat("n", 70))
		shown := app.PgConn().ParameterStatus("application_name")
		right, _ := probe.NewPostgresSessions(url, shown)
		wrong, _ := probe.NewPostgresSessions(url, "cafe")
		if err := wrong.Unmatched(); err != nil {
			t.Errorf("before any poll: %v", err)
		}
		for range 2 {
			for _, sessions := range []*probe.PostgresSessions{right, wrong} {
				if got, err := sessions.Count(t.Context()); got != 0 || err != nil {
					t.Errorf("got %d, %v", got, err)
				}
			}
			wantPostgresError(t, wrong.Unmatched(), `"cafe" has never matched`)
			if err := right.Unmatched(); err != nil {
				t.Error(err)
			}
			if !app.IsClosed() {
				wantPostgresError(t, wrong.Unmatched(), shown)
			}
			_ = app.Close(t.Context())
		}
	})

	t.Run("what is hidden is unknown", func(t *testing.T) {
		testpg.Connect(t, url+"&application_name=hidden", "BEGIN")
		_, err := pollPostgres(t, probe.PostgresOpen, watcher, "hidden")
		wantPostgresError(t, err, "pg_read_all_stats")
		testpg.Exec(t, admin, "GRANT pg_read_all_stats TO watcher")
		wantPostgresCount(t, probe.PostgresOpen, watcher, "hidden", 1)

		testpg.Connect(t, url+"&application_name=untracked", "SET track_activities = off", "BEGIN")
		_, err = pollPostgres(t, probe.PostgresOpen, url, "untracked")
		wantPostgresError(t, err, "track_activities")
	})

	t.Run("a refusal is an error", func(t *testing.T) {
		_, err := pollPostgres(t, probe.PostgresPrepared, strings.Replace(watcher, "%40", "", 1), "")
		wantPostgresError(t, err, "password authentication failed")
	})
}

func TestPostgresGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	count, err := probe.PostgresPrepared("postgres://u:s3cret@"+silent.Addr().String()+"/db", "")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = count(ctx)
	wantPostgresError(t, err, "cannot count prepared transactions")
}

func TestPostgresRefusesBadSettings(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"": "must have the form",
		"jdbc:postgresql://127.0.0.1/db?password=s3cret":                              "must have the form",
		"postgres://u:s3cret@127.0.0.1:port/db":                                       "cannot read",
		"postgres://u:s3cret/db":                                                      "cannot read",
		"postgres://u:s3cret%zz@127.0.0.1/db":                                         "cannot read",
		"postgres://127.0.0.1?password=s3cret&sslmode=x":                              "cannot read",
		"postgres://u:12/s3cret@127.0.0.1/db":                                         "ambiguous",
		"postgres://u:p@s3cret@127.0.0.1/db":                                          "ambiguous",
		"postgres://u:s3cret@127.0.0.1/db?sslmode=verify-full&sslrootcert=/no/ca.pem": "/no/ca.pem",
	} {
		_, err := probe.PostgresPrepared(url, "")
		wantPostgresError(t, err, want)
	}
	for _, name := range []string{"", "café", strings.Repeat("n", 64)} {
		_, err := probe.PostgresOpen("postgres://127.0.0.1/db", name)
		wantPostgresError(t, err, "application-name")
	}
}
