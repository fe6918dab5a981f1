package pglog

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

// A rig is a database of a test's own.
type rig struct {
	*testing.T
	url   string
	admin *pgx.Conn
	// config is the pattern for each member's.
	config Config
}

var databaseNames = strings.NewReplacer("/", "_", "'", "")

func newRig(t *testing.T, server *testpg.Server) *rig {
	name := strings.ToLower(databaseNames.Replace(t.Name()))
	name = name[max(len(name)-40, 0):]
	testpg.Connect(t, server.URL(), `CREATE DATABASE "`+name+`" TEMPLATE template0`)
	r := &rig{T: t, url: server.URL() + "&dbname=" + name}
	r.admin = testpg.Connect(t, r.url)
	r.config = Config{URL: r.url, Cluster: "shop", Lease: time.Minute, Log: slog.New(slog.DiscardHandler)}
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
		t.Fatalf("got %v, want an error with %q and no password", err, part)
	}
}

func (r *rig) exec(statements ...string) { r.Helper(); testpg.Exec(r.T, r.admin, statements...) }

func (r *rig) number(query string) (n int) {
	r.Helper()
	check(r.T, r.admin.QueryRow(r.Context(), query).Scan(&n))
	return n
}

func (r *rig) head() int { return r.number("SELECT max(index) FROM fwdsupervisor.entries") }

type member struct {
	*logtest.Member
	rig    *rig
	role   string
	broken chan error
}

func (r *rig) join(name string) *member {
	r.Helper()
	return r.joinAs(name, testpg.User)
}

// joinApart gives the member a role of its own, so that it can be shut out.
func (r *rig) joinApart(name string) *member {
	r.Helper()
	role := fmt.Sprint(name, r.number("SELECT oid::int FROM pg_database WHERE datname = current_database()"))
	r.exec("CREATE ROLE " + role + " SUPERUSER LOGIN PASSWORD 's3cret'")
	return r.joinAs(name, role)
}

func (r *rig) joinAs(name, role string) *member {
	r.Helper()
	m, config := &member{rig: r, role: role, broken: make(chan error, 2)}, r.config
	config.URL += "&password=s3cret&user=" + role
	config.Broken = func(err error) { m.broken <- err }
	check(r.T, Prepare(r.Context(), config.URL, config.Cluster))
	m.Member = logtest.Join(r.T, New(config), logtest.Terms(name))
	m.Session("settled")
	return m
}

func (m *member) shutOut() {
	m.rig.exec("ALTER ROLE " + m.role + " NOLOGIN")
	m.Until("its sessions to end", func() bool {
		return m.rig.number("SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE usename = '"+m.role+"'") == 0
	})
}

func (m *member) letIn() { m.rig.exec("ALTER ROLE " + m.role + " LOGIN") }

func (m *member) put(key string, value int) *logtest.Call {
	return m.Send("map/put", `"map":"m","key":%q,"value":%d`, key, value)
}

func (m *member) get(key string) *logtest.Call { return m.Send("map/get", `"map":"m","key":%q`, key) }

func (m *member) wantValue(key string, value int) {
	m.rig.Helper()
	m.put("barrier", 0).OK() // A read is local, and this comes after all that is committed.
	logtest.Equal(m.rig, string(m.get(key).OK().Value), fmt.Sprint(value))
}

// writeUntil appends entries until the query gives more than limit.
func (m *member) writeUntil(query string, limit int) {
	m.rig.Helper()
	m.Until(query, func() bool {
		m.put("filler", 0).OK()
		return m.rig.number(query) > limit
	})
}

func (m *member) wantBroken(part string) {
	m.rig.Helper()
	m.Until("the log to break", func() bool { return len(m.broken) > 0 })
	wantError(m.rig.T, <-m.broken, part)
}
