package pgxact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

func TestOnlyAPrimaryThatHasEndedATransactionSaysSo(t *testing.T) {
	server := testpg.New(t, testpg.Options{Settings: map[string]string{"synchronous_standby_names": "absent", "synchronous_commit": "local"}})
	admin := testpg.Connect(t, server.URL(), "CREATE TABLE t (n int)", "CREATE ROLE anybody LOGIN PASSWORD 'p'")
	standby, url := testpg.NewStandby(t, server), strings.Replace(server.URL(), testpg.User+"@", "anybody:p@", 1)
	begin := func(then ...string) (conn *pgx.Conn, mark wire.OnePhase) {
		conn = testpg.Connect(t, server.URL(), "BEGIN", "INSERT INTO t VALUES (1)")
		if err := conn.QueryRow(t.Context(), "SELECT system_identifier::text, txid_current()::text FROM pg_control_system()").Scan(&mark.Postgres, &mark.XID); err != nil {
			t.Fatal(err)
		}
		testpg.Exec(t, conn, then...)
		return conn, mark
	}
	_, open := begin()
	_, prepared := begin("PREPARE TRANSACTION 'p'")
	_, done := begin("COMMIT")
	_, undone := begin("ROLLBACK")
	conn, unreplicated := begin("SET LOCAL synchronous_commit = on")
	committing := make(chan error)
	go func() { committing <- conn.PgConn().Exec(t.Context(), "COMMIT").Close() }()
	for waits := false; !waits; {
		if err := admin.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')").Scan(&waits); err != nil {
			t.Fatal(err)
		}
	}
	wiped, foreign := wire.OnePhase{Postgres: done.Postgres, XID: "1000000"}, wire.OnePhase{Postgres: "7", XID: done.XID}
	marks := []wire.OnePhase{open, prepared, done, undone, unreplicated, wiped, foreign}

	want := func(urls []string, ended map[wire.OnePhase]bool, problem string) {
		t.Helper()
		databases, err := New(urls)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := databases.Ended(t.Context(), marks); fmt.Sprint(got) != fmt.Sprint(ended) || !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("%v: got %v, %v; want %v, %s", urls, got, err, ended, problem)
		}
	}
	ended := map[wire.OnePhase]bool{done: true, undone: false, wiped: false}
	want([]string{url}, ended, "system identifier 7")
	want([]string{strings.Replace(url, server.Addr(), standby.Addr()+","+server.Addr(), 1)}, ended, "system identifier 7")
	want([]string{url, standby.URL()}, nil, "standby")
	want(nil, nil, "no --app-database")

	testpg.Exec(t, testpg.Connect(t, standby.URL()), "SELECT pg_promote()") // now a clone
	want([]string{url, standby.URL()}, ended, "system identifier 7")

	testpg.Exec(t, admin, fmt.Sprintf("SELECT pg_cancel_backend(%d)", conn.PgConn().PID()))
	if err := <-committing; err != nil {
		t.Fatal(err)
	}
	ended[unreplicated] = true
	want([]string{url}, ended, "system identifier 7")
}
